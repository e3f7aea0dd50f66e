"""Objectives, the train step, and the stages of a recipe."""
