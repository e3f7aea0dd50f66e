// Changing the shown video's events. Every change goes through `change`, which keeps a step for undo and saves.
const SHORTEST = 0.1;
const NEW_SECONDS = 5;
const AUTHORS = ["person", undefined, "model"]; // Joined sentences belong to the first of these who wrote in them.
let gesture = null;
let cameFrom = null; // The video that a check has just led away from.

const rounded = (seconds) => Math.round(seconds * 1000) / 1000;
const limit = () => view.duration || view.limits.seconds;
const current = () => (marks.get(selected)?.kind === "found" ? selected : null);
const onSelected = (edit) => () => current() && change(() => edit(current()));

function following(event) {
  const events = view.found.toSorted(byTime);
  return events[events.indexOf(event) + 1];
}

function keep(events) {
  cameFrom = null;
  shown.update(events);
  showProgress();
  sync();
}

// `edit` may return the event to select. Changes within one gesture, such as typing, are one step of undo.
function change(edit, within = null) {
  const before = { events: shown.events, id: selected?.id };
  remark("");
  const chosen = edit() ?? selected;
  if (!sameEvents(before.events, view.found)) {
    const after = { events: structuredClone(view.found), id: chosen?.id };
    if (within && within === gesture) shown.past.at(-1).after = after;
    else shown.past.push({ before, after });
    [gesture, shown.future] = [within, []];
    keep(after.events);
  }
  if (!within) redraw(chosen);
}

// Takes back one step, and leaves what other tabs have done since.
function revert(from, to) {
  if (!from.length) return;
  const { before, after } = from.pop();
  const { events, contested } = merged(after.events, before.events, shown.events);
  to.push({ before: { events: shown.events, id: after.id }, after: { events, id: before.id } });
  view.found = structuredClone(events);
  remark("");
  keep(events);
  redraw(shownEvent(before.id));
  announceContested(shown, contested);
}

// An end that is put beyond the other takes the event along, so the two can be set in either order.
function setTime(event, side, wanted) {
  const [start, end] = event.timestamp;
  const last = Math.max(limit(), end);
  const time = rounded(Math.min(wanted, last));
  const length = Math.max(end - start, SHORTEST);
  if (side ? !(time > 0) : !(time >= 0 && time < rounded(last))) {
    return remark(`The ${side ? "end" : "start"} stays, since it must be a number of seconds between 0 and ${rounded(last)}.`);
  }
  if (side ? time > start : time < end) {
    event.timestamp[side] = time;
    if (wanted > last) remark(`The video ends at ${time}, so the event does too.`);
  } else {
    event.timestamp = (side ? [Math.max(0, time - length), time] : [time, Math.min(time + length, last)]).map(rounded);
    remark(side ? "The start moved too, to stay before the end." : "The end moved too, to stay after the start.");
  }
}

function setToPlayhead(event, side) {
  if (Math.abs(position - event.timestamp[1 - side]) >= SHORTEST / 2) setTime(event, side, position);
  else remark(`The playhead is at the event's ${side ? "start" : "end"}. Move it first.`);
}

function fits(sentence) {
  const [length, most] = [[...sentence].length, view.limits.characters];
  if (length <= most) return true;
  remark(`Nothing was changed: the sentence would have ${length.toLocaleString("en")} characters, and the limit is ${most.toLocaleString("en")}.`);
  return false;
}

// A sentence is a person's only while it differs from what was drafted for this event.
function write(event, sentence) {
  const draftOf = (text) =>
    shown.drafts.find((draft) => draft.sentence.trim() === text.trim() && (draft.id === event.id || overlap(draft, event) > 0));
  if (event.labelled_by !== "person") shown.drafts.unshift(structuredClone(event));
  const words = draftOf(sentence) ?? { labelled_by: "person", score: 1 };
  Object.assign(event, wordsOf(words), { sentence, cue: event.cue });
}

function join(event, next) {
  const both = [event, next];
  const text = (parts) => [...new Set(parts)].join(" ").trim();
  const sentence = text(both.map((part) => part.sentence));
  const styled = text(both.map((part) => part.cue?.text ?? part.sentence));
  if (!fits(sentence) || !fits(styled)) return;
  const written = sentence ? both.filter((part) => part.sentence.trim()) : both;
  const author = AUTHORS.find((name) => written.some((part) => part.labelled_by === name));
  const cue = event.cue ?? next.cue;
  Object.assign(event, {
    timestamp: [event.timestamp[0], Math.max(event.timestamp[1], next.timestamp[1])],
    sentence,
    labelled_by: author,
    score: author === "person" ? 1 : Math.min(...written.map((part) => part.score)),
    unsure: written.some(inDoubt),
    evidence: undefined,
    cue: cue && { ...cue, text: styled },
    checked: false,
  });
  view.found.splice(view.found.indexOf(next), 1);
}

const edits = {
  add() {
    const start = clamp(position, 0, limit() - 1);
    const timestamp = [start, Math.min(start + NEW_SECONDS, limit())].map(rounded);
    const event = named({ timestamp, sentence: "", score: 1, labelled_by: "person" });
    event.rank = current()?.rank ?? event.rank;
    change(() => view.found.push(event) && event);
    editSentence();
  },
  start: onSelected((event) => setToPlayhead(event, 0)),
  end: onSelected((event) => setToPlayhead(event, 1)),
  split: onSelected((event) => {
    const [start, end] = event.timestamp;
    if (end - start < 2 * SHORTEST) return remark("This event is too short to split.");
    const at = rounded(position >= start + SHORTEST && position <= end - SHORTEST ? position : (start + end) / 2);
    Object.assign(event, { timestamp: [start, at], checked: false });
    const second = { ...event, id: newId(), timestamp: [at, end], cue: event.cue && { ...event.cue, above: "" } };
    view.found.splice(view.found.indexOf(event) + 1, 0, second);
    return second;
  }),
  merge: onSelected((event) => following(event) && join(event, following(event))),
  remove: onSelected((event) => {
    const list = listOf(event);
    view.found.splice(view.found.indexOf(event), 1);
    return list[list.indexOf(event) + 1] ?? list.at(-2);
  }),
  check() {
    const [event, copy] = [current(), shown];
    if (!event) return;
    change(() => void (event.checked = !event.checked));
    if (!event.checked) return;
    const next = stopAfter(event);
    if (!next) {
      const more = [...videos.values()].some((other) => unchecked(other).length);
      return remark(more ? "This video is checked. N opens the next." : "Every event is checked.");
    }
    visit(next.copy, next.event);
    if (shown !== copy) cameFrom = copy;
    showProgress();
  },
  undo() {
    visit(cameFrom);
    revert(shown.past, shown.future);
  },
  redo: () => revert(shown.future, shown.past),
};
