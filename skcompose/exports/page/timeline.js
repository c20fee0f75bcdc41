// The timeline and overview canvases: drawing, zooming, panning, and dragging a turn's edges.

const LANE_HEIGHT_PX = 24;
const MAX_FULL_LANE_COUNT = 6; // With more speakers in the viewport, lanes get thinner.
const AXIS_HEIGHT_PX = 20;
const OVERVIEW_HEIGHT_PX = 30;
const DRAG_THRESHOLD_PX = 4;
const EDGE_TOLERANCE_PX = { mouse: 5, pen: 8, touch: 16 };
const MIN_TICK_SPACING_PX = 70;
const TICK_INTERVALS_SECONDS = [0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600];
const MIN_VIEWPORT_SECONDS = Math.min(2, pageData.duration);
const INITIAL_SECONDS_PER_PX = 0.1;

const timelineCanvas = getElement("timeline");
const overviewCanvas = getElement("overview");
const spectrogramTiles = pageData.spectrogram.tiles.map((src) => createElement("img", { src, onload: drawTimeline }));
const viewport = {
  start: 0,
  duration: clampValue(innerWidth * INITIAL_SECONDS_PER_PX, MIN_VIEWPORT_SECONDS, pageData.duration),
  anchorTime: null, // The time last clicked in the overview, which the zoom buttons keep in view.
  get end() {
    return this.start + this.duration;
  },
};
let layout; // The pixel geometry of the last drawing, from computeLayout.
let drag = null; // The gesture in progress: {startX, viewportStart, hasMoved}, and {turn, edge, time} on an edge.

const getThemeColor = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const isInViewport = (time) => time !== null && time >= viewport.start && time <= viewport.end;
const convertTimeToX = (time) => layout.margin + ((time - viewport.start) / viewport.duration) * layout.width;
const convertXToTime = (x) => viewport.start + ((x - layout.margin) / layout.width) * viewport.duration;

function computeLayout() {
  const isNarrow = timelineCanvas.clientWidth < 600;
  const margin = isNarrow ? 72 : 120;
  const turns = labels.turns.filter(({ start, end }) => end > viewport.start && start < viewport.end);
  const visibleSpeakers = new Set(turns.map((turn) => turn.speaker));
  const hasFreeLanes = labels.speakers.length <= MAX_FULL_LANE_COUNT;
  const lanes = labels.speakers.filter((speaker) => hasFreeLanes || visibleSpeakers.has(speaker));
  const lanesHeight = LANE_HEIGHT_PX * Math.min(labels.speakers.length, MAX_FULL_LANE_COUNT);
  const laneHeight = Math.min(LANE_HEIGHT_PX, lanesHeight / lanes.length);
  const axisTop = lanesHeight + (isNarrow ? 80 : 120);
  return { margin, width: timelineCanvas.clientWidth - margin, turns, lanes, laneHeight, lanesHeight, axisTop };
}

/** Size and clear `canvas`, and return a context whose unit is the CSS pixel. */
function resetCanvas(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  const textStyle = { font: "12px system-ui, sans-serif", textBaseline: "middle", textAlign: "right" };
  return Object.assign(context, textStyle, { strokeStyle: getThemeColor("text"), lineWidth: 2 });
}

function drawSpectrogram(context) {
  const { start, secondsPerColumn, columnsPerTile } = pageData.spectrogram;
  context.imageSmoothingQuality = "high";
  spectrogramTiles.forEach((tile, index) => {
    const tileStart = start + index * columnsPerTile * secondsPerColumn;
    const [left, right] = [tileStart, tileStart + tile.naturalWidth * secondsPerColumn].map(convertTimeToX);
    if (tile.naturalWidth && right > layout.margin && left < layout.margin + layout.width) {
      context.drawImage(tile, left, layout.lanesHeight, right - left, layout.axisTop - layout.lanesHeight);
    }
  });
}

function drawTurns(context) {
  for (const turn of layout.turns) {
    const { start, end } = drag?.turn === turn ? { ...turn, [drag.edge]: drag.time } : turn;
    const [left, right] = [start, end].map(convertTimeToX);
    const top = (layout.lanes.indexOf(turn.speaker) + 0.1) * layout.laneHeight;
    const height = 0.8 * layout.laneHeight;
    context.fillStyle = labels.speakerColors.get(turn.speaker);
    context.fillRect(left, top, Math.max(right - left - 1, 1), height);
    if (turn.id !== selectedTurnId) continue;
    context.strokeRect(left, top, right - left, height);
    context.fillStyle = getThemeColor("text");
    for (const x of [left, right]) context.fillRect(x - 2, top - 2, 4, height + 4); // The drag handles.
  }
}

function drawAxes(context) {
  const { margin, width, lanes, laneHeight, lanesHeight, axisTop } = layout;
  context.clearRect(0, 0, margin, axisTop);
  context.fillStyle = getThemeColor("text");
  const maxNameLength = Math.floor(margin / 6.5);
  for (const [index, name] of laneHeight < 10 ? [] : lanes.entries()) {
    const text = name.length > maxNameLength ? `${name.slice(0, maxNameLength - 1)}…` : name;
    context.fillText(text, margin - 6, (index + 0.5) * laneHeight, margin - 6);
  }
  context.fillStyle = getThemeColor("secondary-text");
  const { frequencies } = pageData.spectrogram;
  for (const frequency of [250, 1000, 4000]) {
    const bandIndex = frequencies.findIndex((center) => center >= frequency);
    const y = axisTop - ((axisTop - lanesHeight) * bandIndex) / frequencies.length;
    if (bandIndex >= 0) context.fillText(`${frequency} Hz`, margin - 6, y);
  }
  const minInterval = (MIN_TICK_SPACING_PX / width) * viewport.duration;
  const interval = TICK_INTERVALS_SECONDS.find((seconds) => seconds > minInterval) ?? TICK_INTERVALS_SECONDS.at(-1);
  context.textAlign = "left";
  for (let time = Math.ceil(viewport.start / interval) * interval; time < viewport.end; time += interval) {
    context.fillRect(convertTimeToX(time), axisTop, 1, 14);
    context.fillText(formatTime(time, interval < 1 ? 1 : 0), convertTimeToX(time) + 4, axisTop + 10);
  }
}

function drawOverview() {
  const context = resetCanvas(overviewCanvas, OVERVIEW_HEIGHT_PX);
  const pixelsPerSecond = layout.width / pageData.duration;
  const getRectangle = (start, duration, inset) => {
    return [layout.margin + start * pixelsPerSecond, inset, duration * pixelsPerSecond, OVERVIEW_HEIGHT_PX - 2 * inset];
  };
  context.fillStyle = getThemeColor("secondary-text");
  context.fillText("Overview", layout.margin - 6, OVERVIEW_HEIGHT_PX / 2);
  context.fillStyle = getThemeColor("surface");
  context.fillRect(...getRectangle(0, pageData.duration, 4));
  for (const { speaker, start, end } of labels.turns) {
    context.fillStyle = labels.speakerColors.get(speaker);
    context.fillRect(...getRectangle(start, end - start, 8));
  }
  context.strokeRect(...getRectangle(viewport.start, viewport.duration - 1 / pixelsPerSecond, 2));
}

function drawTimeline() {
  layout = computeLayout();
  const context = resetCanvas(timelineCanvas, layout.axisTop + AXIS_HEIGHT_PX);
  drawSpectrogram(context);
  drawTurns(context);
  context.fillStyle = "#00c2cc";
  context.fillRect(convertTimeToX(player.currentTime) - 1, 0, 2, layout.axisTop);
  drawAxes(context);
  drawOverview();
}

function setViewport(start, duration = viewport.duration) {
  viewport.duration = duration;
  viewport.start = clampValue(start, 0, pageData.duration - duration);
  drawTimeline();
}

/** Pan only if `time` is outside the viewport or in its last 5%. */
function revealTime(time) {
  const isVisible = time >= viewport.start && time <= viewport.start + 0.95 * viewport.duration;
  setViewport(isVisible ? viewport.start : time - 0.1 * viewport.duration);
}

/** Multiply the viewport's duration by `factor`, keeping `anchorTime` at the same x coordinate. */
function zoomViewport(factor, anchorTime) {
  anchorTime ??= [viewport.anchorTime, player.currentTime].find(isInViewport) ?? viewport.start + viewport.duration / 2;
  const duration = clampValue(viewport.duration * factor, MIN_VIEWPORT_SECONDS, pageData.duration);
  setViewport(anchorTime - ((anchorTime - viewport.start) * duration) / viewport.duration, duration);
}

/** Return the selected turn and its nearer edge ("start" or "end"), if that is under the pointer. */
function findEdge({ offsetX, offsetY, pointerType }) {
  const turn = getSelectedTurn();
  if (!turn || offsetX < layout.margin - DRAG_THRESHOLD_PX) return null;
  const tolerance = EDGE_TOLERANCE_PX[pointerType] ?? EDGE_TOLERANCE_PX.mouse;
  const edge = convertXToTime(offsetX) < (turn.start + turn.end) / 2 ? "start" : "end";
  const laneCenter = (layout.lanes.indexOf(turn.speaker) + 0.5) * layout.laneHeight;
  const isInLane = Math.abs(offsetY - laneCenter) <= layout.laneHeight / 2 + tolerance;
  const isOnEdge = Math.abs(convertTimeToX(turn[edge]) - offsetX) <= tolerance;
  return isInLane && isOnEdge ? { turn, edge, time: turn[edge] } : null;
}

/** Play the turn under the pointer, or else the recording from the time under the pointer. */
function handleTimelineClick({ offsetX, offsetY }) {
  if (offsetX < layout.margin) return;
  const time = convertXToTime(offsetX);
  const speaker = layout.lanes[Math.floor(offsetY / layout.laneHeight)];
  const turn = layout.turns.find((other) => other.speaker === speaker && other.start <= time && time <= other.end);
  if (!turn) return startPlayback(time);
  playTurn(turn);
  scrollTableToSelection();
}

timelineCanvas.onpointerdown = (event) => {
  if (event.button !== 0 || !event.isPrimary) return;
  timelineCanvas.setPointerCapture(event.pointerId);
  drag = { startX: event.offsetX, viewportStart: viewport.start, hasMoved: false, ...findEdge(event) };
};
timelineCanvas.onpointermove = (event) => {
  if (!drag) timelineCanvas.style.cursor = findEdge(event) ? "ew-resize" : "";
  if (!drag || !event.isPrimary) return;
  drag.hasMoved ||= Math.abs(event.offsetX - drag.startX) >= DRAG_THRESHOLD_PX;
  if (!drag.hasMoved) return;
  const shiftSeconds = ((event.offsetX - drag.startX) / layout.width) * viewport.duration;
  if (drag.turn) drag.time = clampValue(drag.turn[drag.edge] + shiftSeconds, ...getEdgeLimits(drag.turn, drag.edge));
  setViewport(drag.turn ? viewport.start : drag.viewportStart - shiftSeconds);
};
timelineCanvas.onpointerup = (event) => {
  if (!drag || !event.isPrimary) return;
  const { hasMoved, turn, edge, time } = drag;
  drag = null;
  if (!hasMoved) handleTimelineClick(event);
  else if (turn) moveEdge(turn, edge, time);
};
timelineCanvas.onpointercancel = () => {
  drag = null;
  drawTimeline();
};
timelineCanvas.onwheel = (event) => {
  event.preventDefault();
  const { deltaX, deltaY, offsetX } = event;
  if (Math.abs(deltaX) > Math.abs(deltaY)) setViewport(viewport.start + (deltaX / 1000) * viewport.duration);
  else zoomViewport(Math.exp(deltaY / 500), convertXToTime(Math.max(offsetX, layout.margin)));
};
overviewCanvas.onpointerdown = overviewCanvas.onpointermove = (event) => {
  if (event.type === "pointerdown") overviewCanvas.setPointerCapture(event.pointerId);
  if (!overviewCanvas.hasPointerCapture(event.pointerId)) return;
  viewport.anchorTime = clampValue((event.offsetX - layout.margin) / layout.width, 0, 1) * pageData.duration;
  setViewport(viewport.anchorTime - viewport.duration / 2);
};
getElement("zoom-in").onclick = () => zoomViewport(0.5);
getElement("zoom-out").onclick = () => zoomViewport(2);
getElement("zoom-all").onclick = () => setViewport(0, pageData.duration);
window.onresize = drawTimeline;
for (const query of ["(prefers-color-scheme: dark)", "print"]) matchMedia(query).onchange = drawTimeline;
