"use strict";
// The player, the timeline and the lists, for the saved page and for the editor.
const $ = (selector) => document.querySelector(selector);
const view = JSON.parse($("#captions").textContent);
const [video, notice, timeline, scroller] = ["video", "#notice", "#timeline", "#scroller"].map($);
const TRACKS = { found: "Captions", truth: "True events", speech: "Speech" };
const TICKS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 18000, 36000, 360000];
const COLOURS = 6;
const MAX_WIDTH = 8e6; // Pixels. Browsers lay out nothing much wider.
const FIELDS = "textarea, select, input[type=number], input[type=search]"; // Keys that go here are no shortcuts.
const marks = new Map(); // From an event to its bar and its card.
const hooks = { order: byTime, decorate() {}, selected() {}, busy: () => false };
let [position, span, zoom, offset, selected, scrolledAt] = [0, 1, 1, null, null, -Infinity];

function make(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

const words = (className, text) => Object.assign(make("span", className, text), { dir: "auto" });
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const share = (seconds) => `${(100 * seconds) / span}%`;
const times = (event) => event.timestamp.map((time) => clock(time, 1)).join(" – ");
const inDoubt = (event) => Boolean(event.unsure) && !event.checked && event.labelled_by !== "person";
const spoken = (event) => (inDoubt(event) ? `${event.sentence} (unsure)` : event.sentence);
const listOf = (event) => [...marks.get(event).card.parentNode.children].map((card) => card.event);

function byTime(a, b) {
  return a.timestamp[0] - b.timestamp[0] || a.timestamp[1] - b.timestamp[1];
}

function clock(seconds, decimals = 0) {
  const [whole, fraction] = Math.max(0, seconds).toFixed(decimals).split(".");
  const [h, m, s] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60, whole % 60];
  const two = (number) => String(number).padStart(2, "0");
  return `${h ? `${h}:${two(m)}` : m}:${two(s)}${fraction ? `.${fraction}` : ""}`;
}

// Segments that got the same sentence are shown once, with their attention added up.
function evidence(parts = []) {
  const weights = new Map();
  for (const { sentence, weight } of parts) {
    if (sentence.trim()) weights.set(sentence, (weights.get(sentence) ?? 0) + weight);
  }
  const most = Math.max(...weights.values()) || 1;
  const items = [...weights].map(([sentence, weight]) => {
    const item = make("li", "", words("", sentence), make("b", "", `${Math.round(100 * weight)}%`));
    item.style.setProperty("--weight", weight / most);
    return item;
  });
  return items.length ? [make("ul", "evidence", ...items)] : [];
}

function place(event) {
  const [start, end] = event.timestamp;
  const { bar, card } = marks.get(event);
  Object.assign(bar.style, { left: share(start), width: share(Math.max(0, end - start)) });
  for (const mark of [bar, card]) mark.classList.toggle("unsure", inDoubt(event));
  bar.title = `${times(event)} ${spoken(event)}`;
  bar.firstChild.textContent = card.querySelector(".sentence").textContent = event.sentence;
  card.querySelector("time").textContent = times(event);
}

// Bars go in lanes, so that events which overlap in time do not hide one another.
function drawTrack(kind) {
  const [track, list, laneEnds] = [make("div", "track"), make("ol", ""), []];
  view[kind].toSorted(byTime).forEach((event, index) => {
    const colour = kind === "found" ? `c${index % COLOURS}` : kind;
    const bar = make("div", `bar ${colour}`, words("", ""));
    const line = make("div", "line", make("time", ""), words("sentence", ""), make("b", "flag", "unsure"));
    const card = make("li", `event ${colour}`, line, ...evidence(event.evidence));
    const free = laneEnds.findIndex((end) => end <= event.timestamp[0]);
    const lane = free < 0 ? laneEnds.length : free;
    laneEnds[lane] = event.timestamp[1];
    bar.style.setProperty("--lane", lane);
    bar.event = card.event = event;
    card.tabIndex = -1;
    marks.set(event, { bar, card, kind });
    place(event);
    if (kind === "found") hooks.decorate(event);
    track.append(bar);
  });
  for (const event of view[kind].toSorted(kind === "found" ? hooks.order : byTime)) list.append(marks.get(event).card);
  if (list.firstChild) list.firstChild.tabIndex = 0; // A list is one stop of Tab; the arrows move within it.
  track.style.setProperty("--lanes", Math.max(1, laneEnds.length));
  const legend = list.querySelector(".evidence") ? "Under each: the sentences that it summarizes, shaded by attention." : "";
  $("#tracks").append(make("h2", "", TRACKS[kind]), track);
  $("#lists").append(Object.assign(make("section", "", make("h2", "", TRACKS[kind]), make("p", "", legend), list), { id: kind }));
}

function draw() {
  const kinds = Object.keys(TRACKS).filter((kind) => kind === "found" || view[kind]?.length);
  const [left, top] = [scroller.scrollLeft, scrollY];
  span = kinds.flatMap((kind) => view[kind]).reduce((most, e) => Math.max(most, e.timestamp[1]), view.duration || 0.001);
  marks.clear();
  $("#tracks").replaceChildren();
  $("#lists").replaceChildren();
  kinds.forEach(drawTrack);
  $("#totals").textContent = `${view.found.length} event${view.found.length === 1 ? "" : "s"} in ${clock(span)}`;
  scroller.scrollLeft = left;
  scrollTo(0, top);
  drawRuler();
  show(position, false);
}

// Only the ticks in sight, so that no length and no zoom makes many.
function drawRuler() {
  const perSecond = timeline.clientWidth / span;
  const step = TICKS.find((seconds) => seconds * perSecond >= 64) ?? span;
  const last = Math.min(span - 40 / perSecond, (scroller.scrollLeft + scroller.clientWidth) / perSecond);
  const ticks = [];
  for (let index = Math.floor(scroller.scrollLeft / perSecond / step); index * step < last; index++) {
    ticks.push(make("span", "", clock(index * step, step < 1 ? 1 : 0)));
    ticks.at(-1).style.left = share(index * step);
  }
  $(".ruler").replaceChildren(...ticks);
}

function setZoom(wanted) {
  const most = Math.max(1, Math.min(MAX_WIDTH, 400 * span) / scroller.clientWidth);
  zoom = clamp(wanted, 1, most);
  timeline.style.width = `${100 * zoom}%`;
  $("#zoom-out").disabled = zoom === 1;
  $("#zoom-in").disabled = zoom === most;
  scroller.scrollLeft = (position / span) * timeline.clientWidth - scroller.clientWidth / 2;
  drawRuler();
}

// Close enough for a usual event to be read and hit.
function fitZoom() {
  const lengths = view.found.map(({ timestamp: [start, end] }) => end - start).sort((a, b) => a - b);
  const pixels = ((lengths[lengths.length >> 1] || span) / span) * scroller.clientWidth;
  setZoom(pixels < 24 ? 60 / pixels : 1);
}

function reveal(card) {
  const covered = matchMedia("(min-width: 900px)").matches ? 0 : $(".stage").offsetHeight;
  card.style.scrollMarginTop = `${covered + 12}px`;
  card.scrollIntoView({ block: "nearest" });
}

function show(time, follow = true) {
  position = time;
  $("#playhead").style.left = share(Math.min(time, span));
  $("#clock").textContent = clock(time, 1);
  const sentences = [];
  let begun;
  for (const [event, { bar, card, kind }] of marks) {
    const active = event.timestamp[0] <= time + 0.001 && time + 0.001 < event.timestamp[1];
    if (active && kind === "found") sentences.push(spoken(event));
    if (active === card.classList.contains("active")) continue;
    for (const mark of [bar, card]) mark.classList.toggle("active", active);
    card.setAttribute("aria-current", active);
    if (active && kind === (marks.get(selected)?.kind ?? "found")) begun ??= card;
  }
  if ($("#now").textContent !== sentences.join("\n")) $("#now").textContent = sentences.join("\n");
  if (!follow || hooks.busy() || performance.now() - scrolledAt < 3000) return;
  if (begun && !video.paused) reveal(begun);
  const x = (time / span) * timeline.clientWidth - scroller.scrollLeft;
  if (x < 0 || x > scroller.clientWidth - 8) scroller.scrollLeft += x - scroller.clientWidth / 5;
}

function seek(time) {
  time = clamp(time, 0, span);
  if (offset !== null) video.currentTime = time + offset;
  scrolledAt = -Infinity;
  show(time);
}

function select(event, focus = true) {
  for (const mark of document.querySelectorAll(".selected")) mark.classList.remove("selected");
  selected = event;
  hooks.selected();
  if (!event) return;
  const { bar, card } = marks.get(event);
  card.parentNode.querySelector('li[tabindex="0"]').tabIndex = -1;
  card.tabIndex = 0;
  for (const mark of [bar, card]) mark.classList.add("selected");
  if (!focus) return;
  card.focus({ preventScroll: true });
  reveal(card);
}

function goTo(event) {
  if (!event) return;
  seek(event.timestamp[0]);
  select(event);
}

function step(by) {
  const from = document.activeElement.event ?? selected;
  const first = $("#found .event")?.event;
  if (!from) return goTo(first);
  const list = listOf(from);
  goTo(list[clamp(list.indexOf(from) + by, 0, list.length - 1)]);
}

function tell(message, playing = false) {
  notice.textContent = message;
  notice.hidden = !message;
  video.hidden = !playing;
  if (!playing) video.pause();
}

// Calls back with whether a picture can be shown. Chromium's times start at the file's first time stamp,
// where captions count from 0; a seek to 0 tells the difference.
function onLoad(loaded) {
  video.addEventListener("error", () => loaded(false));
  video.addEventListener("emptied", () => (offset = null));
  video.addEventListener("loadedmetadata", () => loaded(video.videoWidth > 0));
  video.addEventListener("loadeddata", () => (video.currentTime = 0));
  video.addEventListener("seeked", () => {
    if (offset !== null || !video.videoWidth) return;
    offset = video.currentTime;
    if (position > 0) video.currentTime = position + offset;
    loaded(true);
  });
}

function showVideoTime() {
  if (offset !== null) show(Math.max(0, video.currentTime - offset));
}

function followPlayback() {
  showVideoTime();
  if (!video.paused) requestAnimationFrame(followPlayback);
}

const timeAt = (x) => (span * (x - timeline.getBoundingClientRect().left)) / timeline.clientWidth;
const keys = {
  " ": () => video.hidden || (video.paused ? video.play().catch(() => {}) : video.pause()),
  ArrowLeft: ({ shiftKey }) => seek(position - (shiftKey ? 0.1 : 1)),
  ArrowRight: ({ shiftKey }) => seek(position + (shiftKey ? 0.1 : 1)),
  ArrowDown: () => step(1),
  ArrowUp: () => step(-1),
  PageDown: () => step(10),
  PageUp: () => step(-10),
  Home: () => step(-Infinity),
  End: () => step(Infinity),
  Enter: () => step(0),
  "+": () => setZoom(zoom * 2),
  "=": () => setZoom(zoom * 2),
  "-": () => setZoom(zoom / 2),
};

document.addEventListener("keydown", (press) => {
  const { key, target } = press;
  if (press.ctrlKey || press.metaKey || press.altKey || $("dialog[open]")) return;
  if (target.matches(FIELDS)) return;
  if (target.matches("button, input, video") && [" ", "Enter"].includes(key)) return;
  if (target === video && key.startsWith("Arrow")) return;
  if (!Object.hasOwn(keys, key)) return;
  press.preventDefault();
  keys[key](press);
});
document.addEventListener("click", ({ target, clientX }) => {
  const mark = target.closest(".bar, .event");
  if (target.closest("form, .handle") || (mark?.contains(getSelection().anchorNode) && !getSelection().isCollapsed)) return;
  if (mark) goTo(mark.event);
  else if (timeline.contains(target)) seek(timeAt(clientX));
});
// Someone who scrolls is not pulled back at once.
for (const kind of ["wheel", "touchmove"]) addEventListener(kind, () => (scrolledAt = performance.now()), { passive: true });
addEventListener("resize", () => setZoom(zoom));
scroller.addEventListener("scroll", drawRuler);
$("#zoom-in").addEventListener("click", keys["+"]);
$("#zoom-out").addEventListener("click", keys["-"]);
video.addEventListener("play", followPlayback);
video.addEventListener("seeking", showVideoTime);
