// The search box. It finds the captions and the speech, in all videos, that hold every word typed.
const MOST_RESULTS = 100;
const LEAD_CHARACTERS = 40;
const [query, results] = ["#query", "#results ol"].map($);
const foldedSentences = new WeakMap();
let [hits, chosenHit] = [[], 0];

// Without case and accents.
const folded = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toUpperCase().normalize();

function holdsAll(event, terms) {
  if (!foldedSentences.has(event)) foldedSentences.set(event, folded(event.sentence));
  return terms.every((term) => foldedSentences.get(event).includes(term));
}

// The sentence with the terms marked, from shortly before the first of them.
function excerpt(sentence, terms) {
  const letters = [...sentence];
  const forms = letters.map(folded);
  const owners = forms.flatMap((form, index) => Array(form.length).fill(index));
  const text = forms.join("");
  const spans = terms.map((term) => [text.indexOf(term), term.length]).filter(([at]) => at >= 0);
  const marked = spans.map(([at, length]) => [owners[at], owners[at + length - 1] + 1]).sort((a, b) => a[0] - b[0]);
  let done = Math.max(0, (marked[0]?.[0] ?? 0) - LEAD_CHARACTERS);
  const upTo = (end) => letters.slice(done, (done = Math.max(done, end))).join("");
  const line = words("sentence", done ? "…" : "");
  for (const [start, end] of marked) line.append(upTo(start), make("mark", "", upTo(end)));
  line.append(upTo(letters.length));
  return line;
}

function chooseHit(index) {
  chosenHit = clamp(index, 0, results.children.length - 1);
  [...results.children].forEach((item, at) => item.setAttribute("aria-selected", at === chosenHit));
  query.setAttribute("aria-activedescendant", `hit-${chosenHit}`);
  results.children[chosenHit]?.scrollIntoView({ block: "nearest" });
}

function showResults(visible) {
  $("#results").hidden = !visible;
  query.setAttribute("aria-expanded", visible);
}

function search() {
  const terms = folded(query.value).split(/\s+/).filter(Boolean);
  showResults(terms.length > 0);
  hits = (terms.length ? [...videos.values()] : []).flatMap((copy) => {
    const events = [...copy.events, ...copy.speech].filter((event) => holdsAll(event, terms));
    return events.sort(byTime).map((event) => ({ copy, event }));
  });
  const items = hits.slice(0, MOST_RESULTS).map(({ copy, event }, index) => {
    const where = make("small", "", make("bdi", "", copy.name), ` · ${times(event)}${event.id ? "" : " · speech"}`);
    const item = make("li", "", where, excerpt(event.sentence, terms));
    return Object.assign(item, { id: `hit-${index}`, role: "option", onclick: () => goToHit(index) });
  });
  results.replaceChildren(...items);
  const count = `${hits.length > MOST_RESULTS ? `The first ${MOST_RESULTS} of ` : ""}${hits.length} found`;
  $("#results p").textContent = hits.length ? count : "No caption has all of these words.";
  chooseHit(chosenHit);
}

function goToHit(index) {
  if (!hits[index]) return;
  chosenHit = index;
  query.blur();
  visit(videos.get(hits[index].copy.id), hits[index].event);
}

query.addEventListener("input", () => {
  chosenHit = 0;
  search();
});
query.addEventListener("focus", search);
query.addEventListener("blur", () => showResults(false));
query.addEventListener("keydown", (press) => {
  const action = {
    ArrowDown: () => chooseHit(chosenHit + 1),
    ArrowUp: () => chooseHit(chosenHit - 1),
    Enter: () => goToHit(chosenHit),
    Escape: () => query.blur(),
  }[press.key];
  if (!action || press.isComposing) return;
  press.preventDefault();
  action();
});
$("#results").addEventListener("mousedown", (down) => down.preventDefault()); // The box keeps the focus until the click.
