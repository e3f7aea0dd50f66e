// The selected event's form, and the handles on the bars.
let [dragging, composing, remarked] = [false, false, {}];

const typedTime = () => [...document.querySelectorAll(".event input")].find((input) => input.value !== input.defaultValue);
const commitTime = () => typedTime()?.dispatchEvent(new Event("change"));

// Says in the selected event's form why a change did not go as asked.
function remark(text) {
  remarked = { id: selected?.id, text };
  if ($(".event output")) $(".event output").textContent = text;
}

function redraw(event, focus = true) {
  [gesture, dragging, composing] = [null, false, false];
  draw();
  select(marks.has(event) ? event : null, focus);
}

// Whether to draw `events` now would cut into a gesture, or take away the field that keys are meant for.
function wouldInterrupt(events) {
  const writing = $(".event form")?.contains(document.activeElement);
  return dragging || composing || Boolean(typedTime()) || (writing && !byId(events).has(selected.id));
}

// For a change that the user did not ask for. The focus and the caret stay, or typing would run as shortcuts.
function redrawInPlace() {
  const active = document.activeElement;
  const inList = $("#lists").contains(active);
  const index = [...($(".event form")?.elements ?? [])].indexOf(active);
  const { value, selectionStart, selectionEnd } = active;
  redraw(shownEvent(selected?.id) ?? selected, false);
  const field = $(".event form")?.elements[index];
  if (inList) (field ?? marks.get(selected)?.card)?.focus({ preventScroll: true });
  if (field?.matches("input")) field.select();
  if (!field?.matches("textarea")) return;
  const caret = (at) => (at === value.length ? field.value.length : at);
  field.setSelectionRange(caret(selectionStart), caret(selectionEnd));
}

function editSentence() {
  if (!current() || (document.activeElement.event ?? selected) !== selected) return step(0);
  const text = $(".event textarea");
  text.focus();
  text.setSelectionRange(text.value.length, text.value.length);
}

function showAuthor(event) {
  const score = event.score === 1 ? "" : event.score.toFixed(2);
  marks.get(event).card.querySelector(".author").textContent = [event.labelled_by ?? "", score].join(" ").trim();
}

function drag(down, event, side) {
  const handle = down.target;
  const grip = event.timestamp[side] - timeAt(down.clientX);
  dragging = true;
  handle.style.display = "block";
  handle.setPointerCapture(down.pointerId);
  handle.onpointermove = ({ clientX }) => {
    const [start, end] = event.timestamp;
    const range = side ? [start + SHORTEST, limit()] : [0, end - SHORTEST];
    const time = Math.round((timeAt(clientX) + grip) * 100) / 100;
    change(() => void (event.timestamp[side] = rounded(clamp(time, ...range))), down);
    place(event);
    seek(event.timestamp[side]);
  };
  handle.onlostpointercapture = () => redraw(event);
}

function bindSentence(text, event) {
  let before;
  text.value = event.sentence;
  text.addEventListener("beforeinput", () => (before = [text.selectionStart, text.selectionEnd]));
  text.addEventListener("compositionstart", () => (composing = true));
  text.addEventListener("compositionend", () => (composing = false));
  text.addEventListener("input", () => {
    const sentence = text.value.toWellFormed();
    if (!fits(sentence)) {
      text.value = event.sentence;
      if (before) text.setSelectionRange(...before);
      return;
    }
    change(() => write(event, sentence), text);
    place(event);
    showAuthor(event);
    show(position);
  });
}

function bindTimes(inputs, event) {
  const showTimes = () => inputs.forEach((input, side) => (input.value = input.defaultValue = rounded(event.timestamp[side])));
  showTimes();
  inputs.forEach((input, side) =>
    input.addEventListener("change", () => {
      if (input.value === input.defaultValue) return; // Taken already
      change(() => setTime(event, side, input.valueAsNumber), input);
      showTimes();
      place(event);
      seek(event.timestamp[side]);
    }),
  );
}

hooks.busy = () => dragging || document.activeElement.closest("form");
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
  bindSentence(form.querySelector("textarea"), event);
  bindTimes(form.querySelectorAll("input"), event);
  form.addEventListener("keydown", (press) => {
    if (press.key === "Enter" && press.shiftKey) return; // A line break
    if (press.isComposing || !(press.key === "Escape" || (press.key === "Enter" && !press.target.dataset.do))) return;
    press.preventDefault();
    press.stopPropagation();
    commitTime();
    redraw(event);
  });
  form.querySelector("output").textContent = remarked.id === event.id ? remarked.text : "";
  form.querySelector("[data-do=check]").textContent = event.checked ? "Uncheck" : "✓ Check";
  form.querySelector("[data-do=merge]").disabled = !following(event);
  marks.get(event).card.firstChild.after(form);
};
