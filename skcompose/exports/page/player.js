// Audio playback, from the embedded MP3 or from a file that the reader selects.

const DURATION_TOLERANCE_SECONDS = 0.5; // Decoders differ in padding, and a video may outlast its audio track.
const ADLER_MODULUS = 65521; // RFC 1950.

const player = getElement("player");
let playbackRange = null; // The {start, end} at whose end playback pauses.
let previousPlaybackTime = 0;

function seekTo(time) {
  player.currentTime = previousPlaybackTime = time;
  viewport.anchorTime = null;
  revealTime(time);
}

function startPlayback(start, end = Infinity) {
  playbackRange = { start, end };
  seekTo(start);
  if (player.src) player.play().catch(() => {}); // A later seek may abort it, and onerror reports decoding errors.
}

function togglePlayback() {
  if (!player.paused) player.pause();
  else if (player.src) player.play().catch(() => {});
}

/** Pause at the end of `playbackRange`, and advance the viewport when the playback position crosses its end. */
function trackPlayback() {
  const time = player.currentTime;
  if (playbackRange && time >= playbackRange.end) {
    player.pause();
    playbackRange = null;
  }
  setViewport(previousPlaybackTime <= viewport.end && time > viewport.end ? time : viewport.start);
  previousPlaybackTime = time;
}

player.onplay = function animatePlayback() {
  trackPlayback();
  if (!player.paused) requestAnimationFrame(animatePlayback);
};
player.ontimeupdate = trackPlayback; // Unlike animation frames, this event also fires in a background tab.
player.onseeking = () => {
  const time = player.currentTime;
  if (playbackRange && (time < playbackRange.start - 0.1 || time > playbackRange.end)) playbackRange = null;
  revealTime(time);
};
player.onerror = () => (getElement("audio-warning").textContent = "This browser cannot play that file.");

async function computeAdler32(file, byteRanges) {
  const bytes = await new Blob(byteRanges.map((range) => file.slice(...range))).arrayBuffer();
  let [lowSum, highSum] = [1, 0];
  for (const byte of new Uint8Array(bytes)) {
    lowSum = (lowSum + byte) % ADLER_MODULUS;
    highSum = (highSum + lowSum) % ADLER_MODULUS;
  }
  return highSum * 0x10000 + lowSum;
}

/** Return a warning that names each difference between `file` and the analyzed recording, or "" if there is none. */
async function describeMismatch(file, fileDuration) {
  const { fileName, duration, fingerprint, track } = pageData;
  const hasSameSize = file.size === fingerprint?.size;
  const isIdentical = hasSameSize && (await computeAdler32(file, fingerprint.byteRanges)) === fingerprint.checksum;
  const differences = [];
  if (!isIdentical) {
    if (file.name.normalize() !== fileName.normalize()) differences.push(`its name is ${file.name}, not ${fileName}`);
    if (Number.isFinite(fileDuration) && Math.abs(fileDuration - duration) > DURATION_TOLERANCE_SECONDS) {
      differences.push(`its duration is ${formatTime(fileDuration, 1)}, not ${formatTime(duration, 1)}`);
    }
    if (hasSameSize) differences.push("its content differs");
    else if (fingerprint) differences.push(`its size is ${file.size} bytes, not ${fingerprint.size}`);
  }
  const warnings = differences.length ? [`This may not be the analysed recording: ${differences.join("; ")}.`] : [];
  if (track) warnings.push(`The labels are for audio track ${track}, but a browser plays a file's default track.`);
  return warnings.join(" ");
}

function loadSelectedFile({ target: fileInput }) {
  const [file] = fileInput.files;
  if (!file) return;
  getElement("audio-warning").textContent = "";
  URL.revokeObjectURL(player.src);
  const url = (player.src = URL.createObjectURL(file));
  player.onloadedmetadata = async () => {
    const warning = await describeMismatch(file, player.duration);
    if (player.src === url && !player.error) getElement("audio-warning").textContent = warning;
  };
}

function initializePlayer() {
  const binaryText = atob(getElement("audio").textContent);
  const bytes = new Uint8Array(binaryText.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binaryText.charCodeAt(index);
  if (bytes.length) player.src = URL.createObjectURL(new Blob([bytes], { type: "audio/mpeg" }));
  else Object.assign(getElement("file-input"), { hidden: false, onchange: loadSelectedFile });
}
