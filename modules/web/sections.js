// The dashboard's sections, for the top bar and the keyboard.

/**
 * @type {{path: string, title: string, key: string, icon: import("./icons.js").IconName,
 *   total?: keyof Status["totals"], tone?: Tone}[]}
 */
export const SECTIONS = [
  { path: "", title: "Overview", key: "o", icon: "flow" },
  { path: "waiting", title: "Waiting", key: "w", icon: "clock", total: "waiting" },
  { path: "blocked", title: "Blocked", key: "b", icon: "lock" },
  {
    path: "dead",
    title: "Dead letters",
    key: "d",
    icon: "inbox",
    total: "dead_letters",
    tone: "bad",
  },
  { path: "jobs", title: "Jobs", key: "j", icon: "list" },
  { path: "instances", title: "Instances", key: "i", icon: "server" },
];
