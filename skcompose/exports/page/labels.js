// The labels: the analysis's turns with a log of edits applied, and their RTTM serialization.

const UNKNOWN_SPEAKER = "<unknown>"; // The exports' label for speech that was not diarized.
const MIN_TURN_SECONDS = 0.05;
// The Okabe-Ito palette, which suits color-blind readers, without yellow and black, and two more colors.
const SPEAKER_COLORS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7a5cc6", "#8a8a2e"];
const GOLDEN_ANGLE_DEGREES = 137.5; // Steps of this angle give well-separated hues to any further speakers.

const originalTurns = pageData.turns.map((turn, id) => ({ ...turn, id }));

// An edit is {description, oldName, newName} or {description, patches}. A patch holds a turn's id and its new fields.
// The edits from index `appliedCount` on have been undone. `savedEdits` is the JSON of those that were last saved.
const editLog = { edits: [], appliedCount: 0, savedEdits: "[]" };

// Derived from `editLog` by replayEdits.
const labels = { turns: [], turnsById: new Map(), speakerColors: new Map(), speakers: [], nextId: 0 };

const getAppliedEdits = () => editLog.edits.slice(0, editLog.appliedCount);
const hasUnsavedEdits = () => JSON.stringify(getAppliedEdits()) !== editLog.savedEdits;
const getSpeakerColor = (index) => SPEAKER_COLORS[index] ?? `hsl(${index * GOLDEN_ANGLE_DEGREES} 50% 55%)`;
const roundTime = (seconds) => Number(seconds.toFixed(3));

/** Return a key that is equal for two names that the label readers treat as one speaker. */
const casefoldName = (name) => name.normalize("NFKC").toUpperCase().toLowerCase().replace(/\.$/, "");
const findSpeaker = (name) => labels.speakers.find((speaker) => casefoldName(speaker) === casefoldName(name));

/** Recompute `labels` from the original turns and the applied edits. */
function replayEdits() {
  const turnsById = new Map(originalTurns.map((turn) => [turn.id, turn]));
  const colorIndices = new Map(); // A renamed speaker keeps their index, and so their color and lane.
  const registerSpeaker = (name, index = colorIndices.size) => colorIndices.has(name) || colorIndices.set(name, index);
  for (const turn of originalTurns) registerSpeaker(turn.speaker);
  for (const { oldName, newName, patches } of getAppliedEdits()) {
    if (patches) {
      for (const patch of patches) {
        turnsById.set(patch.id, { ...turnsById.get(patch.id), ...patch });
        registerSpeaker(turnsById.get(patch.id).speaker);
      }
      continue;
    }
    const turns = [...turnsById.values()].filter((turn) => !turn.isDeleted);
    const isMerge = turns.some((turn) => turn.speaker === newName);
    registerSpeaker(newName, colorIndices.get(oldName));
    for (const turn of turns.filter(({ speaker }) => speaker === oldName)) {
      // After a plain rename, the confidence still estimates whether the turn belongs with the speaker's others.
      const patch = isMerge || newName === turn.bestMatch ? makeSpeakerPatch(newName) : { speaker: newName };
      turnsById.set(turn.id, { ...turn, ...patch, bestMatch: null });
    }
  }
  labels.nextId = turnsById.size;
  labels.turns = [...turnsById.values()].filter((turn) => !turn.isDeleted).sort((a, b) => a.start - b.start);
  labels.turnsById = new Map(labels.turns.map((turn) => [turn.id, turn]));
  labels.speakers = [...new Set(labels.turns.map((turn) => turn.speaker))];
  labels.speakers.sort((first, second) => colorIndices.get(first) - colorIndices.get(second));
  labels.speakerColors = new Map([...colorIndices].map(([name, index]) => [name, getSpeakerColor(index)]));
}

/** Return the fields that assign a turn to `speaker`. The model's confidence does not apply to the new label. */
function makeSpeakerPatch(speaker) {
  return { speaker, confidence: null, bestMatch: null, isReassigned: true };
}

/** Percent-encode the characters that would split an RTTM field or be parsed as a missing value, as to_rttm does. */
function encodeRttmField(text) {
  const field = text.replace(/[\p{Z}\p{Cc}\p{Cf}%"<]/gu, encodeURIComponent);
  const isMissingValue = /^(#?n\/?a|-?nan|null|none)$/i.test(field);
  return isMissingValue ? `%${field.charCodeAt(0).toString(16).toUpperCase()}${field.slice(1)}` : field || "%00";
}

/** Serialize the labels. Overlapping turns of one speaker and channel are joined, so that they count once. */
function formatRttm() {
  const spans = [];
  const lastSpans = new Map();
  for (const { speaker, channel, start, end } of labels.turns) {
    const key = `${channel ?? 1} ${speaker}`;
    const lastSpan = lastSpans.get(key);
    if (lastSpan && start < lastSpan.end) {
      lastSpan.end = Math.max(lastSpan.end, end);
    } else {
      spans.push({ speaker, channel, start, end });
      lastSpans.set(key, spans.at(-1));
    }
  }
  const fileId = encodeRttmField(pageData.fileStem);
  const lines = spans.map(({ speaker, channel, start, end }) => {
    const name = speaker === UNKNOWN_SPEAKER ? speaker : encodeRttmField(speaker);
    const times = `${start.toFixed(3)} ${(end - start).toFixed(3)}`;
    return `SPEAKER ${fileId} ${channel ?? 1} ${times} <NA> <NA> ${name} <NA> <NA>\n`;
  });
  return lines.join("");
}
