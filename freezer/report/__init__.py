"""Views of a result: text, JSON and the exit status, and the progress shown on the way there."""
