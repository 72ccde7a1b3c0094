// The consortium's console.

import { createKeysView } from "../console/keys.js";
import { mountConsole } from "../console/layout.js";
import { hospitalsView } from "./hospitals.js";
import { knowledgeView } from "./knowledge.js";
import { overviewView } from "./overview.js";
import { releasesView } from "./releases.js";

const keysView = createKeysView(
  ["patient", "operator"],
  "A patient's key asks at the gateway, and lets a portal make sign-in links.",
);

export const mountPage = (root, context) =>
  mountConsole(root, "Consortium", context.person, [
    overviewView,
    hospitalsView,
    releasesView,
    knowledgeView,
    keysView,
  ]);
