// This tab's copies of the videos' captions, kept in step with the server.
// What is not yet saved also stands in the browser's storage. A tab holds a lock of its own name for as long as
// it lives, so whoever gets that lock next saves what the tab left.
const STORAGE = "dvc-tf-review";
const RETRY_MILLISECONDS = 500;
const PATIENCE_MILLISECONDS = 20_000;
const AWAY = `The server does not answer. Start dvc-tf review again on port ${location.port}, and open its address in this browser.`;
const [awaitedTabs, closedTabs] = [new Set([TAB]), new Set()];
const leftovers = new Map(); // The copies of closed tabs, by their key in the storage.
let videos = new Map(); // This tab's own copies, by the video's id.
let [syncing, listIsStale, fault] = [null, false, ""];

const pause = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));
const allCopies = () => [...leftovers.values(), ...videos.values()];
const unsavedCopies = () => allCopies().filter((copy) => copy.unsaved);

// Throws an error for the user to read. It has the `status` of the answer, if one came.
async function ask(path, options = {}) {
  let answer, text;
  try {
    answer = await fetch(path, { ...options, signal: AbortSignal.timeout(PATIENCE_MILLISECONDS) });
    text = await answer.text();
  } catch {
    throw new Error(AWAY);
  }
  if (!answer.ok) throw Object.assign(new Error(text), { status: answer.status });
  return text ? JSON.parse(text) : answer.headers.get("ETag");
}

// `base` is what the server had at `revision`, and `events` is that with our changes. `unanswered` are versions
// that were sent, and may or may not have arrived. Lists and their events are replaced, never changed.
class Copy {
  unanswered = [];
  stale = false; // The server may have something newer.
  stored = true;
  past = [];
  future = [];
  drafts = []; // Events as they were before a person wrote in them.

  constructor({ found, ...facts }) {
    this.key = `${STORAGE}/${TAB}/${facts.id}`;
    this.base = this.events = found?.map(named);
    Object.assign(this, facts);
  }

  get unsaved() {
    return this.events !== this.base || this.unanswered.length > 0;
  }

  update(events) {
    this.events = events;
    if (sameEvents(events, this.base)) this.base = events;
    this.store();
  }

  store() {
    const { id, name, revision, base, events, unanswered } = this;
    try {
      if (this.unsaved) localStorage.setItem(this.key, JSON.stringify({ id, name, revision, base, events, unanswered }));
      else localStorage.removeItem(this.key);
      this.stored = true;
    } catch {
      this.stored = false;
    }
  }

  async push() {
    const sent = this.events;
    const headers = { "Content-Type": "application/json", "If-Match": this.revision };
    this.unanswered.push(sent);
    this.store();
    try {
      this.revision = await ask(`/videos/${this.id}/events`, { method: "PUT", headers, body: JSON.stringify(sent) });
      [this.base, this.unanswered] = [sent, []];
    } catch (error) {
      if (error.status) this.unanswered.pop();
      if (error.status !== 412) throw error;
      this.stale = true;
    }
    this.update(this.events);
  }

  // It stays stale if the news would get in the way of what the user is doing.
  async pull() {
    this.stale = false;
    const { found, drafts, ...facts } = await ask(`/videos/${this.id}/events`).catch((error) => {
      this.stale = true;
      throw error;
    });
    this.drafts = [...this.drafts.filter((draft) => draft.id), ...drafts];
    if (facts.revision === this.revision) return;
    const { events, renamed, contested } = rebased(this, found);
    if (this === shown && wouldInterrupt(events)) return void (this.stale = true);
    const joined = this.unsaved ? events : renamed;
    Object.assign(this, facts, { base: renamed, unanswered: [] });
    this.update(joined);
    showNews(this, contested);
  }

  async sync() {
    if (this.stale || this.unanswered.length) await this.pull();
    if (this.unsaved && !this.stale) await this.push();
    if (this.unsaved || !leftovers.delete(this.key)) return;
    announce(`${this.name}: the changes that a closed or reloaded tab had left are now saved.`);
    listIsStale = true;
  }
}

// A restart may have added or taken away videos. One that is shown or has changes stays.
async function refreshList() {
  const revisions = await ask("/revisions");
  const listed = new Map();
  for (const [id, revision] of Object.entries(revisions)) {
    const copy = videos.get(id) ?? new Copy(await ask(`/videos/${id}/events`));
    copy.stale ||= copy.revision !== revision;
    listed.set(id, copy);
  }
  for (const copy of videos.values()) if (copy === shown || copy.unsaved) listed.set(copy.id, copy);
  const changed = String([...listed.keys()]) !== String([...videos.keys()]);
  videos = listed;
  listIsStale = false;
  if (changed) listVideos();
  takeOverLeftovers();
}

// One request at a time, until nothing is left to do.
async function work() {
  const due = () => allCopies().filter((copy) => copy.unsaved || copy.stale);
  while (listIsStale || due().length) {
    const errors = [];
    const failed = (error) => errors.push(error);
    if (listIsStale) await refreshList().catch(failed);
    for (const copy of due()) if (errors.every(({ status }) => status)) await copy.sync().catch(failed);
    fault = errors[0]?.message ?? "";
    listIsStale ||= errors.length > 0;
    showSaving();
    if (fault || shown.stale) await pause(RETRY_MILLISECONDS);
  }
}

function sync() {
  syncing ??= work().finally(() => (syncing = null));
  showSaving();
}

function showSaving() {
  const unsaved = unsavedCopies();
  const names = [...new Set(unsaved.map((copy) => copy.name))].join(", ");
  const safety = unsaved.every((copy) => copy.stored)
    ? `This browser keeps your changes to ${names} until they can be saved.`
    : `Keep this tab open: it alone has your changes to ${names}.`;
  const status = unsaved.length ? (fault ? "Not saved" : "Saving…") : "Saved";
  const warning = fault && unsaved.length ? `${fault} ${safety}` : fault;
  if ($("#status").textContent !== status) $("#status").textContent = status;
  if ($("#alert").textContent !== warning) $("#alert").textContent = warning;
  $("#alert").hidden = !fault;
}

function storedKeys() {
  try {
    return Object.keys(localStorage).filter((key) => key.startsWith(`${STORAGE}/`));
  } catch {
    return []; // The user has switched the storage off.
  }
}

// Changes to videos that this server does not have wait for one that has.
function takeOverLeftovers() {
  for (const key of storedKeys()) {
    const [, tab, id] = key.split("/");
    if (!videos.has(id) || leftovers.has(key)) continue;
    if (closedTabs.has(tab)) leftovers.set(key, new Copy({ ...JSON.parse(localStorage.getItem(key)), key }));
    else if (!awaitedTabs.has(tab)) holdLock(tab, () => closedTabs.add(tab));
  }
  sync();
}

function holdLock(tab, granted = () => {}) {
  awaitedTabs.add(tab);
  navigator.locks.request(`${STORAGE}/${tab}`, () => {
    granted();
    takeOverLeftovers();
    return new Promise(() => {});
  });
}

addEventListener("storage", ({ key, newValue }) => {
  const copy = videos.get(key?.split("/")[2]);
  if (copy && newValue === null) copy.stale = true; // Another tab has saved it.
  takeOverLeftovers();
});
addEventListener("focus", () => {
  listIsStale = true;
  sync();
});
addEventListener("beforeunload", (leaving) => {
  commitTime();
  if (unsavedCopies().length) leaving.preventDefault();
});
