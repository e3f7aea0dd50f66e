// The editor's keys and buttons, and its start.
const actions = {
  ...edits,
  next: () => visit(neighbour(1)),
  previous: () => visit(neighbour(-1)),
  order: () => leastSure.click(),
  help() {
    $("dialog").showModal();
    $("dialog").scrollTop = 0;
  },
  search() {
    query.focus();
    query.select();
  },
  dismiss() {
    $("#news ul").replaceChildren();
    $("#news").hidden = true;
  },
};

const letters = { a: "add", i: "start", o: "end", s: "split", m: "merge", c: "check", z: "undo", y: "redo" };
for (const [key, name] of Object.entries({ ...letters, n: "next", p: "previous", l: "order", "/": "search", "?": "help" })) {
  keys[key] = keys[key.toUpperCase()] = actions[name];
}
Object.assign(keys, { Enter: editSentence, Delete: actions.remove, Backspace: actions.remove });
document.addEventListener("keydown", (press) => {
  if (!(press.ctrlKey || press.metaKey) || press.key.toLowerCase() !== "z" || press.target.matches(FIELDS)) return;
  press.preventDefault();
  actions[press.shiftKey ? "redo" : "undo"]();
});
document.addEventListener("click", ({ target }) => {
  if (!target.dataset.do) return;
  commitTime();
  actions[target.dataset.do]();
});

videos = new Map(view.videos.map((facts) => [facts.id, new Copy(facts)]));
leastSure.checked = view.leastSure;
listVideos();
showVideo(addressed() ?? stops([...videos.values()])[0]?.copy ?? [...videos.values()][0]);
history.replaceState(null, "", address()); // The cookie has the token now, and the screen need not show it.
holdLock(TAB);
