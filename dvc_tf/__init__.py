"""Dense video captioning: find the events in a video and write a sentence for each."""
