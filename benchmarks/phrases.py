"""Descriptions of the data sets' classes. They were written before any result, and are not tuned."""

PHRASES = {
    "ucf101-9": {
        "ApplyEyeMakeup": "a person applying eye makeup",
        "ApplyLipstick": "a person applying lipstick",
        "Archery": "a person shooting with a bow and arrow",
        "BabyCrawling": "a baby crawling on the floor",
        "BalanceBeam": "a gymnast on a balance beam",
        "BandMarching": "a marching band in a parade",
        "BaseballPitch": "a baseball pitcher throwing a pitch",
        "Basketball": "a person practising basketball shots at a hoop",
        "BasketballDunk": "a slam dunk in a professional basketball game",
    },
    "ucsd-traffic": {
        "light": "a highway with light traffic and few cars",
        "medium": "a highway with moderate traffic",
        "heavy": "a highway jammed with heavy traffic",
    },
    "cctv-fights": {"fight": "people fighting", "noFight": "people walking or standing calmly"},
    "street-fights": {"fight": "people fighting in a street", "calm": "a calm street"},
}
VISITS = {
    "car-detection.mp4": ("a car", [(4, 9), (14, 19), (25, 28)]),
    "one-by-one-person-detection.mp4": (
        "a person",
        [(5, 20), (22, 45), (50, 70), (74, 87), (92, 120), (123, 137)],
    ),
}
"""What visits the fixed cameras of camera-videos, and in which seconds. These are model-labelled."""
