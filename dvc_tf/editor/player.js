// Getting the shown video to play.
let loading = null; // The latest attempt. An earlier one ends as soon as it sees this.

// A video that no browser plays is converted a little with each request, so that leaving it pauses the work.
// `failedOn` is the server's run in which it did not play. Its format is to blame only if that run has gone on.
async function loadVideo(copy, recode = false, failedOn = null) {
  const attempt = (loading = { copy, recode });
  offset = null;
  video.removeAttribute("src");
  video.load();
  tell("", true);
  while (attempt === loading) {
    const answer = await ask(`/videos/${copy.id}/prepare?recode=${recode}`, { method: "POST" }).catch((error) => error);
    if (attempt !== loading) return;
    if (answer instanceof Error) {
      if (answer.status && answer.status !== 403) return tell(answer.message);
      tell("The video will be back when the server is.");
      failedOn = null;
      await pause(RETRY_MILLISECONDS);
    } else if (answer.run === failedOn) {
      return recode ? tell("This browser cannot play the video, even as H.264.") : loadVideo(copy, true);
    } else if (answer.done < 1) {
      tell(`Making a copy that the browser can play: ${Math.floor(100 * answer.done)}%. You can edit meanwhile.`);
    } else {
      attempt.run = answer.run;
      video.src = `/videos/${copy.id}/video?recode=${recode}&run=${answer.run}`;
      return;
    }
  }
}

onLoad((plays) => {
  if (!plays) return void loadVideo(shown, loading.recode, loading.run);
  const other = shown.duration && Math.abs(video.duration - shown.duration) > 1;
  tell(other ? `This video lasts ${clock(video.duration)}, but its captions are for ${clock(shown.duration)}.` : "", true);
  if (!Number.isFinite(video.duration) || view.duration) return;
  view.duration = video.duration;
  if (!wouldInterrupt(view.found)) redrawInPlace();
});
