// The saved page: its video is embedded, linked or chosen from the disk.
const UNPLAYABLE =
  "This browser cannot play the video's format. Convert it with: ffmpeg -i VIDEO -pix_fmt yuv420p playable.mp4";
const LATE =
  "This file's time stamps do not start at 0, so the browser may not seek to its end. " +
  "Renumber them with: ffmpeg -i VIDEO -c copy mended.mp4";
const SHOWN_SPANS = 3;
let chosen = null;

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

function doubt() {
  if (offset > 0.5) return LATE;
  const differs = view.duration ? Math.abs(video.duration - view.duration) > 1 : video.duration < span - 1;
  if (!(chosen || view.source) || !differs || !Number.isFinite(video.duration)) return "";
  return `${chosen?.name ?? "The linked video"} lasts ${clock(video.duration)}, but these captions are for ${clock(span)}. Is it the right file?`;
}

function playButton([start, end]) {
  const button = make("button", "", clock(Math.floor(start)));
  button.title = `Play ${times({ timestamp: [start, end] })}`;
  button.onclick = () => {
    seek(start);
    if (!video.hidden) video.play().catch(() => {});
  };
  return button;
}

// The later times of a statement that has many wait behind a button.
function statement({ text, timestamps, outdated }) {
  const buttons = (spans) => spans.flatMap((pair) => [playButton(pair), " "]);
  const node = make("span", outdated ? "outdated" : "", make("bdi", "", text), " ");
  if (outdated) node.append(make("b", "flag", "its events were corrected"), " ");
  node.append(...buttons(timestamps.slice(0, SHOWN_SPANS)));
  const later = timestamps.slice(SHOWN_SPANS);
  if (later.length) {
    const more = make("button", "", `${later.length} more`);
    more.onclick = () => {
      const shown = buttons(later);
      more.replaceWith(...shown);
      shown[0].focus();
    };
    node.append(more, " ");
  }
  return node;
}

if (view.summary?.length) {
  const paragraph = Object.assign(make("p", "card", ...view.summary.map(statement)), { dir: "auto" });
  $("#lists").before(Object.assign(make("section", "", make("h2", "", "Summary"), paragraph), { id: "summary" }));
}
onLoad((plays) => (plays ? tell(doubt(), true) : tell((!chosen && view.missing) || UNPLAYABLE)));
$("#file").addEventListener("change", ({ target }) => {
  if (!target.files[0]) return;
  URL.revokeObjectURL(video.src);
  video.src = URL.createObjectURL((chosen = target.files[0]));
});
if ($("#video-data")) video.src = URL.createObjectURL(embeddedVideo($("#video-data").textContent));
else if (view.source) video.src = view.source;
else tell(view.missing);
draw();
fitZoom();
