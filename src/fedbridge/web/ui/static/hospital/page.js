// The hospital's console.

import { createKeysView } from "../console/keys.js";
import { mountConsole } from "../console/layout.js";
import { signOutWhenIdle } from "../shared/session.js";
import { accessLogView, ledgerView } from "./audit-logs.js";
import { importView } from "./case-import.js";
import { casesView } from "./cases.js";
import { feedbackView } from "./feedback.js";
import { overviewView } from "./overview.js";

const keysView = createKeysView(
  ["clinician", "administrator"],
  "Give each person their own, since the record of reads goes by its name.",
);

export function mountPage(root, context) {
  mountConsole(root, context.place, context.person, [
    overviewView,
    importView,
    casesView,
    ledgerView,
    accessLogView,
    feedbackView,
    keysView,
  ]);
  signOutWhenIdle(root);
}
