"use strict";
const video = document.querySelector("video");
const notice = document.getElementById("notice");
const timeline = document.getElementById("timeline");
const span = Number(timeline.dataset.span);
const marks = [...document.querySelectorAll("[data-event]")];
const UNPLAYABLE =
  "This browser cannot play the video's format. Convert it with: ffmpeg -i VIDEO -pix_fmt yuv420p playable.mp4";
let position = 0;

function show(time) {
  position = time;
  document.getElementById("playhead").style.left = `${Math.min(100, (100 * time) / span)}%`;
  for (const mark of marks) {
    const { start, end } = mark.dataset;
    mark.classList.toggle("active", Number(start) <= time + 0.001 && time + 0.001 < Number(end));
  }
  const sentences = [...document.querySelectorAll("#found .active .sentence")].map((s) => s.textContent);
  const now = document.getElementById("now");
  if (now.textContent !== sentences.join("\n")) now.textContent = sentences.join("\n");
}

function seek(time) {
  if (video.readyState > 0) video.currentTime = time;
  show(time);
}

function withoutVideo() {
  const reason = notice.querySelector("span");
  reason.textContent ||= UNPLAYABLE;
  notice.hidden = false;
  video.hidden = true;
  video.pause();
}

function load(blob) {
  notice.querySelector("span").textContent = "";
  video.src = URL.createObjectURL(blob);
}

// A blob seeks at once, where a long data: URL is slow or refused.
function embeddedVideo(base64) {
  const parts = [];
  for (let at = 0; at < base64.length; at += 1 << 20) {
    const text = atob(base64.slice(at, at + (1 << 20)));
    const bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
    parts.push(bytes);
  }
  const matroska = parts.length > 0 && parts[0][0] === 0x1a;
  return new Blob(parts, { type: matroska ? "video/webm" : "video/mp4" });
}

function ready() {
  if (video.videoWidth === 0) return withoutVideo(); // Only the sound can be played.
  notice.hidden = true;
  video.hidden = false;
  if (position > 0) video.currentTime = position;
}

function follow() {
  show(video.currentTime);
  if (!video.paused) requestAnimationFrame(follow);
}

document.addEventListener("click", (click) => {
  const mark = click.target.closest("[data-event]");
  if (mark) {
    seek(Number(mark.dataset.start));
    const item = document.querySelector(`.event[data-event="${mark.dataset.event}"]`);
    if (matchMedia("(min-width: 900px)").matches) item.scrollIntoView({ block: "nearest" });
  } else if (timeline.contains(click.target)) {
    const box = timeline.getBoundingClientRect();
    seek((span * (click.clientX - box.left)) / box.width);
  }
});
notice.querySelector("input").addEventListener("change", ({ target }) => target.files[0] && load(target.files[0]));
video.addEventListener("error", withoutVideo);
video.addEventListener("loadedmetadata", ready);
video.addEventListener("play", follow);
video.addEventListener("seeking", () => show(video.currentTime));

const data = document.getElementById("video-data");
if (data) load(embeddedVideo(data.textContent));
else if (!video.getAttribute("src") || video.error) withoutVideo();
show(0);
