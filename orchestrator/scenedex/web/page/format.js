// Numbers, times and names as people read them.

export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;
export const bytes = (size) => (size < 1e6 ? `${number(Math.ceil(size / 1e3))} kB` : `${number(Math.round(size / 1e5) / 10)} MB`);
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "short", timeStyle: "short" });
export const fileName = (path) => path.split("/").pop();
export const clamp = (value, least, most) => Math.max(least, Math.min(value, most));
export const shellWord = (text) => (/^[\w/.:@%+=,-]+$/.test(text) ? text : `'${text.replaceAll("'", `'"'"'`)}'`);
