// Times and numbers as people read them. A moment is in Unix seconds, and is shown in local time.

function formatter(options) {
  const format = new Intl.DateTimeFormat(undefined, options);
  return (seconds) => format.format(1000 * seconds);
}

export const clock = formatter({ hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });
export const minute = formatter({ hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
export const date = formatter({ day: "numeric", month: "short" });
const weekday = formatter({ weekday: "short", day: "numeric", month: "short" });
const fullDate = formatter({ day: "numeric", month: "short", year: "numeric" });

export function day(seconds) {
  const then = new Date(1000 * seconds), now = new Date();
  if (then.toDateString() === now.toDateString()) return "Today";
  if (then.toDateString() === new Date(new Date().setDate(now.getDate() - 1)).toDateString()) return "Yesterday";
  return then.getFullYear() === now.getFullYear() ? weekday(seconds) : fullDate(seconds);
}

export const moment = (seconds) => `${day(seconds)}, ${clock(seconds)}`;

/** A length of time in its two largest units, such as "4 s" or "2 h 5 min". */
export function length(seconds) {
  const whole = Math.round(seconds);
  if (seconds < 9.95) return `${+seconds.toFixed(1)} s`;
  if (whole < 60) return `${whole} s`;
  const [size, name, part, partName] = whole < 3600 ? [60, "min", 1, "s"] : whole < 172800 ? [3600, "h", 60, "min"] : [86400, "days", 3600, "h"];
  const rest = Math.floor((whole % size) / part);
  return `${Math.floor(whole / size)} ${name}${rest ? ` ${rest} ${partName}` : ""}`;
}

export const percent = (share, digits = 0) => (share == null ? "–" : `${(100 * share).toFixed(digits)}%`);

/** `count(3, "clip")` is "3 clips". */
export const count = (number, thing = "", things = thing && `${thing}s`) => `${number.toLocaleString()} ${number === 1 ? thing : things}`.trim();
