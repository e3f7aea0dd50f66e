// Editing. Every change goes through `change`, which keeps a step for undo and saves.
const SHORTEST = 0.1;
const NEW_SECONDS = 5;
const [past, future] = [[], []];
const leastSure = $("#least-sure");
let [saved, saving, refused, gesture, dragging] = [null, null, false, null, false];

const rounded = (seconds) => Math.round(seconds * 1000) / 1000;
const limit = () => view.duration || Infinity;
const current = () => (marks.get(selected)?.kind === "found" ? selected : null);
const snapshot = () => JSON.stringify(view.found);
const state = () => ({ events: snapshot(), at: view.found.indexOf(selected) });
const pause = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

function following(event) {
  const events = view.found.toSorted(byTime);
  return events[events.indexOf(event) + 1];
}

function warn(message) {
  $("#alert").hidden = !message;
  $("#alert span").textContent = message;
  $("#alert button").hidden = !refused;
  if (message) $("#status").textContent = "Not saved";
}

// One request at a time, each naming the revision that it builds on. A server that is away is tried again.
async function send() {
  while (saved !== snapshot() && !refused) {
    const body = snapshot();
    if ($("#alert").hidden) $("#status").textContent = "Saving…";
    try {
      const headers = { "Content-Type": "application/json", "If-Match": view.revision };
      const answer = await fetch(`${location.pathname}/events`, { method: "PUT", headers, body });
      refused = answer.status === 412;
      if (answer.ok) [saved, view.revision] = [body, answer.headers.get("ETag")];
      warn(answer.ok ? "" : `Not saved: ${await answer.text()}`);
    } catch {
      warn("Not saved: the server does not answer. Keep this tab open, start dvc-tf review again, and open its address in another tab.");
    }
    if (saved !== body && !refused) await pause(1000);
  }
  if (refused) return;
  warn("");
  $("#status").textContent = "Saved";
}

function save() {
  saving ??= send().finally(() => (saving = null));
  const checked = view.found.filter((event) => event.checked).length;
  Object.assign($("progress"), { max: view.found.length || 1, value: checked });
  $("#count").textContent = `${checked} of ${view.found.length} checked`;
  $("#videos").selectedOptions[0].text = `${view.name} (${checked}/${view.found.length})`;
  $("[data-do=undo]").disabled = !past.length;
  $("[data-do=redo]").disabled = !future.length;
}

// `edit` may return the event to select. Changes within one gesture, such as typing, are one step of undo.
function change(edit, within = null) {
  if (refused) return;
  const before = state();
  const chosen = edit();
  if (before.events !== snapshot()) {
    if (!within || within !== gesture) past.push(before);
    [gesture, future.length] = [within, 0];
  }
  if (!within) redraw(chosen ?? selected);
  save();
}

function redraw(event) {
  gesture = null;
  draw();
  select(marks.has(event) ? event : null);
}

function restore(from, to) {
  if (refused || !from.length) return;
  const { events, at } = from.pop();
  to.push(state());
  view.found = JSON.parse(events);
  redraw(view.found[at]);
  save();
}

function moveEnd(event, side, time) {
  const [start, end] = event.timestamp;
  const range = side ? [start + SHORTEST, limit()] : [0, end - SHORTEST];
  event.timestamp[side] = rounded(clamp(time, ...range));
}

function write(event, sentence) {
  Object.assign(event, { sentence, labelled_by: "person", score: 1 });
  delete event.evidence;
  delete event.unsure;
}

function showAuthor(event) {
  const score = event.score === 1 ? "" : event.score.toFixed(2);
  marks.get(event).card.querySelector(".author").textContent = [event.labelled_by ?? "", score].join(" ").trim();
}

function drag(down, event, side) {
  if (refused) return;
  const handle = down.target;
  const grip = event.timestamp[side] - timeAt(down.clientX);
  dragging = true;
  handle.style.display = "block";
  handle.setPointerCapture(down.pointerId);
  handle.onpointermove = ({ clientX }) => {
    change(() => moveEnd(event, side, Math.round((timeAt(clientX) + grip) * 100) / 100), down);
    place(event);
    seek(event.timestamp[side]);
  };
  handle.onlostpointercapture = () => {
    dragging = false;
    redraw(event);
  };
}

hooks.busy = () => dragging || document.activeElement.closest("form");
// `rank` is the score as the page found it, so that an event keeps its place while it is corrected.
hooks.order = (a, b) => (leastSure.checked && a.rank - b.rank) || byTime(a, b);
hooks.decorate = (event) => {
  const { bar, card } = marks.get(event);
  for (const mark of [bar, card]) mark.classList.toggle("checked", Boolean(event.checked));
  card.firstChild.append(make("span", "author"));
  showAuthor(event);
  for (const side of [0, 1]) {
    const handle = bar.appendChild(make("div", "handle"));
    handle.dataset.side = side;
    handle.addEventListener("pointerdown", (down) => drag(down, event, side));
  }
};
hooks.selected = () => {
  $(".event form")?.remove();
  const event = current();
  if (!event) return;
  const form = $("#form").content.firstChild.cloneNode(true);
  const text = Object.assign(form.querySelector("textarea"), { value: event.sentence });
  text.addEventListener("input", () => {
    change(() => write(event, text.value.toWellFormed()), text);
    place(event);
    showAuthor(event);
    show(position);
  });
  form.querySelectorAll("input").forEach((input, side) => {
    input.value = rounded(event.timestamp[side]);
    input.addEventListener("change", () => {
      if (input.value) change(() => moveEnd(event, side, input.valueAsNumber), input);
      input.value = rounded(event.timestamp[side]);
      place(event);
      seek(event.timestamp[side]);
    });
  });
  form.addEventListener("keydown", (press) => {
    if (press.key === "Enter" && press.shiftKey) return; // A line break
    if (press.isComposing || !(press.key === "Escape" || (press.key === "Enter" && !press.target.dataset.do))) return;
    press.preventDefault();
    press.stopPropagation();
    press.target.blur();
    redraw(event);
  });
  form.querySelector("[data-do=check]").textContent = event.checked ? "Uncheck" : "✓ Check";
  form.querySelector("[data-do=merge]").disabled = !following(event);
  marks.get(event).card.firstChild.after(form);
};

async function open(index) {
  await saving;
  if (index !== undefined) location.href = `/videos/${index}?order=${leastSure.checked ? "score" : "time"}`;
}

function listVideos() {
  const videos = view.videos.map((facts, index) => ({ ...facts, index }));
  if (leastSure.checked) videos.sort((a, b) => a.lowest - b.lowest);
  $("#videos").replaceChildren();
  for (const { name, checked, events, index } of videos) {
    $("#videos").add(new Option(`${name} (${checked}/${events})`, index, false, index === view.index));
  }
  $("[data-do=previous]").disabled = !neighbour(-1);
  $("[data-do=next]").disabled = !neighbour(1);
}

const neighbour = (by) => $("#videos").options[$("#videos").selectedIndex + by]?.value;
const onSelected = (edit) => () => current() && change(() => edit(current()));
const actions = {
  add() {
    const start = clamp(position, 0, limit() - 1);
    const timestamp = [start, Math.min(start + NEW_SECONDS, limit())].map(rounded);
    const event = { timestamp, sentence: "", score: 1, rank: current()?.rank ?? 1, labelled_by: "person" };
    change(() => view.found.push(event) && event);
    actions.edit();
  },
  edit() {
    if (!current() || (document.activeElement.event ?? selected) !== selected) return step(0);
    const text = $(".event textarea");
    text.focus();
    text.setSelectionRange(text.value.length, text.value.length);
  },
  start: onSelected((event) => moveEnd(event, 0, position)),
  end: onSelected((event) => moveEnd(event, 1, position)),
  split: onSelected((event) => {
    const [start, end] = event.timestamp;
    if (end - start < 2 * SHORTEST) return;
    const at = rounded(position >= start + SHORTEST && position <= end - SHORTEST ? position : (start + end) / 2);
    Object.assign(event, { timestamp: [start, at], checked: false });
    const second = { ...event, timestamp: [at, end], cue: event.cue && { ...event.cue, above: "" } };
    view.found.splice(view.found.indexOf(event) + 1, 0, second);
    return second;
  }),
  merge: onSelected((event) => {
    const next = following(event);
    if (!next) return;
    event.unsure = inDoubt(event) || inDoubt(next);
    const styled = [...new Set([event, next].map(({ cue, sentence }) => cue?.text ?? sentence))].join(" ");
    if (event.cue ?? next.cue) event.cue = { ...(event.cue ?? next.cue), text: styled };
    event.timestamp[1] = Math.max(event.timestamp[1], next.timestamp[1]);
    event.sentence = [...new Set([event.sentence, next.sentence])].join(" ").trim();
    if (event.labelled_by !== "model" && next.sentence && next.labelled_by !== "person") event.labelled_by = next.labelled_by;
    Object.assign(event, { score: Math.min(event.score, next.score), checked: false, evidence: undefined });
    view.found.splice(view.found.indexOf(next), 1);
  }),
  remove: onSelected((event) => {
    const list = listOf(event);
    view.found.splice(view.found.indexOf(event), 1);
    return list[list.indexOf(event) + 1] ?? list.at(-2);
  }),
  check() {
    const event = current();
    if (!event) return;
    change(() => void (event.checked = !event.checked));
    const list = listOf(event);
    if (event.checked) goTo(list.slice(list.indexOf(event)).find((other) => !other.checked));
  },
  undo: () => restore(past, future),
  redo: () => restore(future, past),
  next: () => open(neighbour(1)),
  previous: () => open(neighbour(-1)),
  order: () => leastSure.click(),
  help: () => $("dialog").showModal(),
  reload() {
    saved = snapshot();
    location.reload();
  },
};

// A video that no browser plays is converted a little with each request, so that leaving the page pauses it.
async function loadVideo(recode) {
  try {
    for (let done = 0; done < 1; ) {
      const answer = await fetch(`${location.pathname}/prepare?recode=${recode}`, { method: "POST" });
      if (!answer.ok) return tell(await answer.text());
      done = await answer.json();
      if (done < 1) tell(`Making a copy that the browser can play: ${Math.floor(100 * done)}%. You can edit meanwhile.`);
    }
    video.src = `${location.pathname}/video?recode=${recode}`;
  } catch {
    tell("The server does not answer. Start dvc-tf review again, and open its address.");
  }
}

const letters = { a: "add", i: "start", o: "end", s: "split", m: "merge", c: "check", z: "undo", y: "redo" };
for (const [key, name] of Object.entries({ ...letters, n: "next", p: "previous", l: "order", "?": "help" })) {
  keys[key] = keys[key.toUpperCase()] = actions[name];
}
Object.assign(keys, { Enter: actions.edit, Delete: actions.remove, Backspace: actions.remove });
document.addEventListener("keydown", (press) => {
  if (!(press.ctrlKey || press.metaKey) || press.key.toLowerCase() !== "z" || press.target.matches("textarea, input")) return;
  press.preventDefault();
  actions[press.shiftKey ? "redo" : "undo"]();
});
document.addEventListener("click", ({ target }) => actions[target.dataset.do]?.());
addEventListener("beforeunload", (leaving) => saved === snapshot() || leaving.preventDefault());
$("#videos").addEventListener("change", ({ target }) => open(target.value));
leastSure.addEventListener("change", () => {
  listVideos();
  redraw(null);
  goTo($("#found .event:not(.checked)")?.event);
  save();
});
onLoad((plays) => {
  const other = view.stated && Math.abs(video.duration - view.stated) > 1;
  if (plays) tell(other ? `This video lasts ${clock(video.duration)}, but its captions are for ${clock(view.stated)}.` : "", true);
  else if (video.src.endsWith("true")) tell("This browser cannot play the video, even as H.264.");
  else loadVideo(true);
  if (!plays || !Number.isFinite(video.duration) || view.duration) return;
  view.duration = video.duration;
  if (!hooks.busy()) redraw(selected);
});

const address = new URL(location);
address.searchParams.delete("token"); // The cookie has it now, and the screen need not show it.
history.replaceState(null, "", address);
view.stated = view.duration;
for (const event of view.found) event.rank = event.score;
saved = snapshot();
leastSure.checked = view.leastSure;
listVideos();
draw();
fitZoom();
save();
goTo($("#found .event:not(.checked)")?.event);
loadVideo(false);
