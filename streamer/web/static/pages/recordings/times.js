// Places in a recording, as people read them.
import { moment } from "../../lib/format.js";

/** Seconds into a recording, such as "1:05" or "2:00:07.5". */
export function stamp(seconds, digits = 0) {
  const scale = 10 ** digits, whole = Math.floor(seconds * scale + 1e-3) / scale;
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  const rest = (whole % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

/** The clock time of a place, if the file says when it was recorded. */
export const when = (file, seconds = 0) => file.recorded && moment(file.recorded + seconds);

export const clamp = (value, least, most) => Math.max(least, Math.min(value, most));
export const baseName = (file) => file.name.split("/").at(-1);
export const isStill = (file) => file.seconds != null && file.seconds < 0.05;
