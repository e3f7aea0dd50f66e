// Joining two versions of a video's events. Nothing here changes its arguments.
// Files give events no names, so each gets an `id` that only this tab knows, and is recognised by its content.
// Its `rank` tells how sure it was when first seen, so that it keeps its place while it is corrected.
const TAB = crypto.randomUUID().slice(0, 8);
const WORDS = ["sentence", "labelled_by", "score", "evidence", "unsure", "cue"];
let idsGiven = 0;

const newId = () => `${TAB}-${idsGiven++}`;
const named = (event) => ({ ...event, id: newId(), rank: [inDoubt(event) ? 0 : 1, event.score] });
const byId = (events) => new Map(events.map((event) => [event.id, event]));
const wordsOf = (event) => Object.fromEntries(WORDS.map((key) => [key, event[key]]));
const content = (event) => JSON.stringify([event.timestamp, event.sentence, event.labelled_by, Boolean(event.checked)]);
const differ = (a, b) => content(a) !== content(b);
const sameEvents = (a, b) => a.length === b.length && !a.some((event, index) => differ(event, b[index]));

// The time that two events share, over the time that they cover.
function overlap({ timestamp: [a, b] }, { timestamp: [c, d] }) {
  if (a === c && b === d) return 1;
  return Math.max(0, Math.min(b, d) - Math.max(a, c)) / (Math.max(b, d) - Math.min(a, c));
}

// How well one event may be a changed version of another, from the surest sign to the weakest.
const LIKENESSES = [
  (a, b) => (a.sentence === b.sentence ? overlap(a, b) : 0),
  (a, b) => (overlap(a, b) >= 0.5 ? overlap(a, b) : 0),
  (a, b) => (a.sentence === b.sentence ? 1 : 0),
];

// Events from the file, with the ids of the `known` ones that they come from.
function recognised(events, known) {
  const origins = new Map();
  const unchanged = Map.groupBy(events, content);
  for (const old of known) {
    const event = unchanged.get(content(old))?.shift();
    if (event) origins.set(event, old);
  }
  for (const likeness of LIKENESSES) {
    const found = new Set(origins.values());
    const free = new Set(events.filter((event) => !origins.has(event)));
    for (const old of known.filter((event) => !found.has(event))) {
      let [best, most] = [null, 0];
      for (const event of free) if (likeness(old, event) > most) [best, most] = [event, likeness(old, event)];
      if (free.delete(best)) origins.set(best, old);
    }
  }
  return events.map((event) => {
    const old = origins.get(event);
    return old ? { ...event, id: old.id, rank: old.rank } : named(event);
  });
}

// `base`, with those changes of `mine` that `theirs` has too, as when a save arrived but its answer did not.
function withShared(base, mine, theirs) {
  const there = new Set(theirs.map(content));
  const alive = byId([...mine, ...recognised(theirs, base)]);
  const shared = byId(mine.filter((event) => there.has(content(event))));
  const others = base.filter((event) => !shared.has(event.id) && alive.has(event.id));
  return [...others, ...shared.values()];
}

// One event with the changes of both sides, or null if they contradict each other.
function combined(base, mine, theirs) {
  if (!differ(base, mine)) return theirs;
  if (!differ(base, theirs)) return mine;
  const sideFor = (part) => {
    if (part(mine) === part(base)) return theirs;
    return [base, mine].map(part).includes(part(theirs)) ? mine : null;
  };
  const [start, end] = [0, 1].map((side) => sideFor((event) => event.timestamp[side])?.timestamp[side]);
  const writer = sideFor((event) => event.sentence);
  const checker = sideFor((event) => Boolean(event.checked));
  if (!writer || !(start < end)) return null;
  const approvesUnseen = checker.checked && checker.sentence !== writer.sentence && writer.labelled_by !== "person";
  return approvesUnseen ? null : { ...mine, ...wordsOf(writer), timestamp: [start, end], checked: checker.checked };
}

// The changes of both sides since `base`. Where they contradict, both versions stay, and a change outlives a
// deletion; those events are `contested`. Their side of a contradiction gets a new id, which `renamed` has too.
function merged(base, mine, theirs) {
  const [was, kept, now] = [base, mine, theirs].map(byId);
  const [events, contested] = [[], new Map()];
  for (const event of mine) {
    const [old, other] = [was.get(event.id), now.get(event.id)];
    if (old && !other && !differ(old, event)) continue;
    const agreed = old ? other && combined(old, event, other) : (other ?? event);
    events.push(agreed ?? event);
    if (!agreed) contested.set(event.id, event);
  }
  const renamed = theirs.map((event) => (contested.has(event.id) ? { ...event, id: newId() } : event));
  for (const event of renamed.filter(({ id }) => !kept.has(id))) {
    const old = was.get(event.id);
    if (old && !differ(old, event)) continue;
    events.push(event);
    if (old) contested.set(event.id, event);
  }
  return { events, renamed, contested: [...contested.values()] };
}

// Our changes since `base`, on top of what was `found` in the file. The `unanswered` versions may be in it.
function rebased({ base, events, unanswered }, found) {
  const common = [...unanswered, events].reduce((known, mine) => withShared(known, mine, found), base);
  return merged(common, events, recognised(found, common));
}
