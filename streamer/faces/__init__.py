"""Finding, following and cropping faces in pictures, which here are BGR, of shape (h, w, 3)."""

DETECTOR_VARIABLE = "STREAMER_FACE_DETECTOR"
