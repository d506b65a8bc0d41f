"""Files, network streams and webcams in; hops of small, upright, evenly timed frames out."""
