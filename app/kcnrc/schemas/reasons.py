"""The decisions, and the reasons that go with them. docs/api.md lists both."""

from typing import Literal

Decision = Literal["match", "unknown", "ambiguous", "denied", "not_live", "no_face", "low_quality"]
Reason = Literal[
    "no_face",
    "face_too_small",
    "too_dark",
    "too_bright",
    "blurred",
    "head_turned",
    "not_upright",
    "unrecognisable",
    "no_colour",
    "face_too_close",
    "face_at_edge",
    "spoof",
    "several_faces",
    "empty_gallery",
    "no_threshold",
    "below_threshold",
    "frames_disagree",
    "too_close",
    "suspended",
    "not_yet_valid",
    "expired",
    "not_in_group",
    "outside_schedule",
    "lockdown",
]

ADVICE: dict[Reason, str] = {
    "no_face": "No face was found. Face the camera, upright and with the whole face in view.",
    "face_too_small": "The face is too small. Come closer, or send a larger image.",
    "too_dark": "The face is too dark to show its features. Add light on the face.",
    "too_bright": "The face is washed out. Lower the exposure or the light on the face.",
    "blurred": "The face is blurred. Hold still and check the focus.",
    "head_turned": "The head is turned too far. Look at the camera.",
    "not_upright": "The face is not upright. Hold the head straight, or turn the picture.",
    "unrecognisable": "The face cannot be made out. Keep it upright, uncovered, still and evenly lit.",
    "no_colour": (
        "Liveness cannot be judged without colour. Add light, or switch the camera to colour; "
        "for an infrared camera, set the door's `liveness` to `off`."
    ),
    "face_too_close": "The face fills the frame, so liveness cannot be judged. Step back, and send the whole frame.",
    "face_at_edge": "The face is at the frame's edge, so liveness cannot be judged. Move to the middle.",
    "spoof": "The face does not seem live. Stand before the camera yourself, in even light.",
    "several_faces": "No one face is plainly the subject. Use a photo of this person alone.",
    "empty_gallery": "Nobody is enrolled in this gallery.",
    "no_threshold": (
        "Too little is known of strangers' scores to set a threshold. Enrol at least 20 people, "
        "POST samples of at least 20 strangers to /v1/strangers, or set the gallery's `threshold`."
    ),
    "below_threshold": "The face was not recognised.",
    "frames_disagree": "The frames seem to show different people. Try again, one person at a time.",
    "too_close": "Two enrolled people are too close to call.",
    "suspended": "This person is suspended.",
    "not_yet_valid": "This person's access has not begun.",
    "expired": "This person's access has ended.",
    "not_in_group": "This person is in none of the groups that are admitted here.",
    "outside_schedule": "This person's groups are not admitted here at this time.",
    "lockdown": "This door is in lockdown.",
}
