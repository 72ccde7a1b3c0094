// Stroke icons in a 24 x 24 view box.

import { h } from "./dom.js";

const CIRCLE_PATH = "M12 3a9 9 0 1 0 0 18a9 9 0 0 0 0-18";
const DOCUMENT_PATH = "M6 3h8l5 5v13H6zM14 3v5h5";
const ICON_PATHS = {
  alert: "M12 4l9.5 16h-19zM12 10v4.5M12 17.2v.1",
  ask: "M4 5h16v11H10l-4 4v-4H4z",
  book: "M12 6.5C10 5 7 4.5 3.5 5v13c3.5-.5 6.5 0 8.5 1.5c2-1.5 5-2 8.5-1.5V5C17 4.5 14 5 12 6.5v13",
  case: `${DOCUMENT_PATH}M12.5 11.5v6M9.5 14.5h6`,
  check: "M5 12.5l4.5 4.5L19 7.5",
  close: "M6 6l12 12M18 6L6 18",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  download: "M12 4v11M7.5 11l4.5 4.5l4.5-4.5M4 17v3h16v-3",
  eye: "M2.5 12C5 7.5 8 5.5 12 5.5s7 2 9.5 6.5c-2.5 4.5-5.5 6.5-9.5 6.5s-7-2-9.5-6.5M12 9.5a2.5 2.5 0 1 0 0 5a2.5 2.5 0 0 0 0-5",
  flag: "M5 21V4h13l-3 4.5l3 4.5H5",
  hospital: "M5 21V4h14v17M3 21h18M12 7.5v5M9.5 10h5M10 21v-4.5h4V21",
  info: `${CIRCLE_PATH}M12 11v5.5M12 7.7v.1`,
  key: "M8 12a4 4 0 1 0 0 8a4 4 0 0 0 0-8M11 13l9-9M16.5 7.5l3 3",
  ledger: "M9 6h11M9 12h11M9 18h11M4 6h1M4 12h1M4 18h1",
  leave: "M10 4H4v16h6M9 12h11M16 8l4 4l-4 4",
  outside: "M10 5H5v14h14v-5M14 4h6v6M20 4l-9 9",
  overview: "M4 4h7v9H4zM15 4h5v5h-5zM4 17h7v3H4zM15 13h5v7h-5z",
  pause: "M8.5 5v14M15.5 5v14",
  play: "M7 4.5l12 7.5l-12 7.5z",
  plus: "M12 5v14M5 12h14",
  releases: "M12 3.5l9 5l-9 5l-9-5zM3 14l9 5l9-5",
  search: "M10.5 4a6.5 6.5 0 1 0 0 13a6.5 6.5 0 0 0 0-13M15.5 15.5L20 20",
  send: "M12 19V5M6 11l6-6l6 6",
  shield: "M12 3l8 3v6c0 4.5-3.5 7.5-8 9c-4.5-1.5-8-4.5-8-9V6zM8.5 12l2.5 2.5l4.5-5",
  stop: "M7 7h10v10H7z",
  theme: `${CIRCLE_PATH}v18M12 8h5M12 12h6M12 16h5`,
  trend: "M4 4v16h16M7.5 8l4 5l3-2l5 5",
  upload: "M12 16V5M7.5 9L12 4.5L16.5 9M4 17v3h16v-3",
};

export const renderIcon = (name) =>
  h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: ICON_PATHS[name] }));
