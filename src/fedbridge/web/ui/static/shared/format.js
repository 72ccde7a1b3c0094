// Display formats for numbers, times and messages. Times use the browser's time zone.

import { h } from "./dom.js";

const TIME_UNITS = [
  ["day", 86_400],
  ["hour", 3_600],
  ["minute", 60],
];

export const formatNumber = (value) => value.toLocaleString("en");
export const formatCount = (value, noun) => `${formatNumber(value)} ${noun}${value === 1 ? "" : "s"}`;
export const formatLoss = (value) => value?.toFixed(3);
export const capitalizeText = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const formatSentence = (text) => capitalizeText(text) + (/[.!?]$/.test(text) ? "" : ".");
export const sumValues = (values) => values.reduce((total, value) => total + value, 0);

export function formatBytes(size) {
  const exponent = Math.min(4, Math.floor(Math.log10(Math.max(1, size)) / 3));
  return `${Number((size / 1_000 ** exponent).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][exponent]}`;
}

/** Render the last path segment of `name`, without the hub owner or the parent directories. */
export const renderModelName = (name) => h("span", { title: name }, name.split("/").findLast(Boolean));

/** Render the first 12 characters of `digest`, which are enough to identify it. */
export const renderDigest = (digest) => digest && h("code", { title: digest }, digest.slice(0, 12));

const formatDateTime = (isoTime) =>
  new Date(isoTime).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const renderTime = (isoTime) => h("time", { datetime: isoTime }, formatDateTime(isoTime));

export function renderRelativeTime(isoTime) {
  const seconds = (new Date(isoTime) - Date.now()) / 1_000;
  const [unit, unitSeconds] = TIME_UNITS.find(([, length]) => Math.abs(seconds) >= length) ?? [];
  const text = unit
    ? new Intl.RelativeTimeFormat("en").format(Math.round(seconds / unitSeconds), unit)
    : "within a minute";
  return h("time", { datetime: isoTime, title: formatDateTime(isoTime) }, capitalizeText(text));
}

/** Render a link only if `url` is HTTP or HTTPS, because document URLs come from imported files. */
export function renderWebLink(url, ...children) {
  return /^https?:\/\//i.test(url) && h("a", { href: url, target: "_blank", rel: "noopener noreferrer" }, children);
}
