// Follows a run under `arena view`: its progress, and the trials that have yet to finish.

const POLL_MILLISECONDS = 2000;

/** The server's latest word on the run. In a file, nothing is ever under way. */
const live = { revision: null, models: [], unfinished: [], is_diagnosing: false, isLost: false };

const isStuck = (trial) => isShown(trial.error);

function progressTitle() {
  if (live.isLost) return "Progress (the server has stopped)";
  const stuck = live.unfinished.filter(isStuck).length;
  const counts = [
    live.unfinished.length > stuck && `${whole(live.unfinished.length - stuck)} under way`,
    stuck > 0 && `${whole(stuck)} stuck`,
  ].filter(Boolean);
  return counts.length ? `Progress (${counts.join(", ")})` : "Progress";
}

async function follow() {
  let isOutdated = false;
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    if (document.hidden) continue;
    const before = { ...live };
    try {
      const latest = await fetched("progress");
      if (latest.revision !== before.revision) await loadIndex();
      Object.assign(live, latest, { isLost: false });
    } catch {
      live.isLost = true;
    }
    if (progressTitle() !== byId("sections").lastChild?.textContent) showTabs();
    const hasNews = live.revision !== before.revision || live.is_diagnosing !== before.is_diagnosing;
    isOutdated ||= current.page?.isOutdated?.() ?? hasNews;
    // Drawing the page again would take a selection or an open list from the reader.
    const isInUse = !getSelection().isCollapsed || document.activeElement?.matches("select");
    if (isOutdated && !isInUse && !live.isLost) await navigate();
    isOutdated &&= isInUse;
  }
}

function ago(time) {
  const minutes = Math.floor((Date.now() / 1000 - time) / 60);
  if (minutes < 1) return "just now";
  return `${minutes < 120 ? counted(minutes, "minute") : counted(Math.floor(minutes / 60), "hour")} ago`;
}

const whatIsPlayed = ({ task, game, setting, of_forks: isOfForks }) =>
  `${taskTitle(isOfForks ? "fork" : task, game)}, ${setting}`;

function progressPage() {
  const state = () => JSON.stringify([live.models, live.unfinished, Math.floor(Date.now() / 6e4)]);
  const drawnAt = state();
  const costs = live.models.flatMap((row) => [row.cost, row.opponents_cost]);
  const spent = dollars(costs.reduce((sum, cost) => sum + (cost ?? 0), 0));
  const details = facts(costs.includes(null) ? `${spent} spent, and more at unknown prices` : `${spent} spent`);
  const content = [
    heading([], "Progress", details),
    live.models.length ? modelProgress() : html("p.muted", "No trial has begun in these folders."),
    unfinishedList("Stuck", "The last step of each failed, and the run may try it again.", live.unfinished.filter(isStuck)),
    unfinishedList(
      "Under way",
      "A trial of a run that was stopped stays here until the run is resumed.",
      live.unfinished.filter((trial) => !isStuck(trial)),
    ),
  ];
  return { title: "Progress", isProgress: true, content, isOutdated: () => state() !== drawnAt };
}

function modelProgress() {
  const counts = ["finished", "passed", "under_way", "stuck"];
  const line = (row) => [
    row.model,
    whatIsPlayed(row),
    ...counts.map((name) => whole(row[name])),
    dollars(row.cost),
    ago(row.last_activity),
  ];
  const numbers = [...counts.map((name) => capitalized(spaced(name))), "Cost"];
  const headers = ["Model", "Plays", ...numbers.map((name) => numberHeader(name)), "Last change"];
  return listTable("Models", headers, live.models.map(line));
}

function unfinishedList(title, explanation, trials) {
  const hasErrors = trials.some(isStuck);
  const line = (trial) => [
    html("a", { href: links.trial(trial) }, `${trial.case_id}, trial ${trial.trial}`),
    trial.model,
    whole(trial.replies),
    dollars(trial.cost),
    ago(trial.last_activity),
    hasErrors && `${capitalized(spaced(trial.stop))}: ${trial.error}`,
  ];
  const numbers = [numberHeader("Replies"), numberHeader("Cost")];
  const table = (some) =>
    listTable(title, ["Trial", "Model", ...numbers, "Last change", hasErrors && "Why"], some.map(line));
  return trials.length > 0 && section(title, explanation, paged(trials, TRIALS_A_PAGE, title, table));
}

/** It keeps to the latest position, and to each new reply, until the reader steps back. */
async function unfinishedPage(begun) {
  const replay = await loadReplay(begun);
  const trial = { key: begun.key, reason: "under_way", row: { score: begun }, rows: [] };
  const viewer = new Viewer(trial, replay, { followsTheEnd: true });
  const details = facts(
    isStuck(begun) ? badge("Stuck", "bad") : badge("Under way"),
    begun.model,
    whatIsPlayed(begun),
    `trial ${begun.trial}`,
  );
  const content = [
    heading([["Progress", links.progress]], replay.case.title ?? begun.case_id, details),
    [begun.error, ...(replay.notes ?? [])].map((text) => text && html("p.notice", text)),
    viewer.element,
  ];
  const isOutdated = () =>
    withKey(live.unfinished, begun.key)?.last_activity !== begun.last_activity &&
    !address().query.has("ply") &&
    !document.querySelector(".unfolded");
  const title = `${begun.model}: ${begun.case_id}`;
  return { title, isProgress: true, content, isOutdated, onKey: (key) => viewer.press(key) };
}
