// Which video is shown, and how far the work has come.
// The page holds every video's captions, so that another one is shown at once, and never in answer to a request.
const leastSure = $("#least-sure");
let shown = null; // The copy of which `view.found` is the working version.
let options = new Map(); // From a copy to its entry in the list of videos.

const byRank = (a, b) => a.rank[0] - b.rank[0] || a.rank[1] - b.rank[1];
const unchecked = (copy) => copy.events.filter((event) => !event.checked);
const checkedIn = (copy) => copy.events.length - unchecked(copy).length;
const label = (copy) => `${copy.name} (${checkedIn(copy)}/${copy.events.length})`;
const neighbour = (by) => videos.get($("#videos").options[options.get(shown).index + by]?.value);
const addressed = () => videos.get(location.pathname.split("/")[2]);
const address = () => `/videos/${shown.id}?order=${leastSure.checked ? "score" : "time"}`;
const shownEvent = (id) => view.found.find((event) => event.id === id);

hooks.order = (a, b) => (leastSure.checked && byRank(a, b)) || byTime(a, b);

// The unchecked events of some videos in the order of work, with the event `also` in its place.
function stops(copies, also = null) {
  const all = copies.flatMap((copy) => {
    const events = copy.events.filter((event) => !event.checked || event.id === also?.id);
    return events.sort(byTime).map((event) => ({ copy, event }));
  });
  return leastSure.checked ? all.sort((a, b) => byRank(a.event, b.event)) : all;
}

// After the last comes the first. Least sure first goes through all videos, and the order of time through one.
function stopAfter(event) {
  const all = stops(leastSure.checked ? [...videos.values()] : [shown], event);
  const at = all.findIndex((stop) => stop.event.id === event.id);
  return all.length > 1 ? all[(at + 1) % all.length] : null;
}

function showVideo(copy, event = stops([copy])[0]?.event) {
  if (copy !== shown) {
    commitTime();
    document.activeElement.blur();
    [shown, position, cameFrom] = [copy, 0, null];
    Object.assign(view, { name: copy.name, duration: copy.duration, speech: copy.speech, found: structuredClone(copy.events) });
    document.title = $("h1").textContent = $("#shown").textContent = copy.name;
    $("#target").textContent = copy.file;
    loadVideo(copy);
    redraw(null);
    fitZoom();
    showProgress();
    copy.stale = true;
    sync();
  }
  goTo(marks.has(event) ? event : shownEvent(event?.id));
}

function visit(copy, event) {
  if (!copy) return;
  const moves = copy !== shown;
  showVideo(copy, event);
  if (moves) history.pushState(null, "", address());
}

function listVideos() {
  const copies = [...videos.values()];
  const ordered = new Set([...(leastSure.checked ? stops(copies).map((stop) => stop.copy) : []), ...copies]);
  options = new Map([...ordered].map((copy) => [copy, new Option(label(copy), copy.id)]));
  $("#videos").replaceChildren(...options.values());
  if (shown) showProgress();
}

function showCount(row, copies, where) {
  const total = copies.reduce((sum, copy) => sum + copy.events.length, 0);
  const checked = copies.reduce((sum, copy) => sum + checkedIn(copy), 0);
  Object.assign(row.querySelector("progress"), { max: total || 1, value: checked });
  row.querySelector("span").textContent = `${checked} of ${total} ${where}`;
}

function showProgress(changed = shown) {
  if (options.has(changed)) options.get(changed).text = label(changed);
  options.get(shown).selected = true;
  showCount($("#count"), [shown], "checked");
  showCount($("#overall"), [...videos.values()], `in all ${videos.size} videos`);
  $("#overall").hidden = videos.size < 2;
  $("[data-do=previous]").disabled = !neighbour(-1);
  $("[data-do=next]").disabled = !neighbour(1);
  $("[data-do=undo]").disabled = !shown.past.length && !cameFrom;
  $("[data-do=redo]").disabled = !shown.future.length;
}

// It stays until the user has closed it.
function announce(message) {
  if (![...$("#news ul").children].some((item) => item.textContent === message)) $("#news ul").append(make("li", "", message));
  $("#news").hidden = false;
}

function announceContested(copy, events) {
  if (!events.length) return;
  const when = events.map((event) => clock(event.timestamp[0], 1)).join(", ");
  announce(`${copy.name}, at ${when}: another tab or program changed this too. Every changed version is kept; delete what you do not want.`);
}

// What came from another tab or program.
function showNews(copy, contested) {
  if (copy === shown) {
    Object.assign(view, { duration: copy.duration ?? view.duration, speech: copy.speech, found: structuredClone(copy.events) });
    redrawInPlace();
  }
  showProgress(copy);
  announceContested(copy, contested);
}

$("#videos").addEventListener("change", ({ target }) => visit(videos.get(target.value)));
leastSure.addEventListener("change", () => {
  listVideos();
  redraw(null);
  const [first] = stops(leastSure.checked ? [...videos.values()] : [shown]);
  visit(first?.copy, first?.event);
  history.replaceState(null, "", address());
});
addEventListener("popstate", () => {
  showVideo(addressed() ?? shown);
  history.replaceState(null, "", address());
});
