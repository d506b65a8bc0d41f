"""The JSON API, with a module for each part of the app. A part with no routes has no tab."""
