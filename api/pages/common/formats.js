// Numbers and times as people read them.

export const NONE = "–";
export const count = (number) => (number == null ? NONE : Math.round(number).toLocaleString("en"));
export const clock = (ms, seconds = true) => new Date(ms).toTimeString().slice(0, seconds ? 8 : 5);

export function bytes(size) {
  if (size < 2 ** 20) return `${Math.ceil(size / 2 ** 10)} KiB`;
  return size < 2 ** 30 ? `${count(size / 2 ** 20)} MiB` : `${(size / 2 ** 30).toFixed(1)} GiB`;
}

export function moment(ms, seconds = true) {
  const [date, today] = [new Date(ms), new Date()];
  if (date.toDateString() === today.toDateString()) return clock(ms, seconds);
  const year = date.getFullYear() === today.getFullYear() ? undefined : "numeric";
  return `${date.toLocaleDateString("en", { month: "short", day: "numeric", year })}, ${clock(ms, seconds)}`;
}

export function duration(seconds) {
  if (seconds == null) return NONE;
  if (seconds < 9.95) return `${+Math.max(0, seconds).toFixed(seconds < 1 ? 2 : 1)} s`;
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole} s`;
  const [unit, name, partName] = whole < 3600 ? [1, "min", "s"] : [60, "h", "min"];
  const parts = Math.floor(whole / unit);
  return `${Math.floor(parts / 60)} ${name}${parts % 60 ? ` ${parts % 60} ${partName}` : ""}`;
}

/** A seed has more digits than a JavaScript number, so a long one becomes a string. */
export const parseReply = (text) => JSON.parse(text.replace(/([{,]"seed":)(\d{16,})/g, '$1"$2"'));
