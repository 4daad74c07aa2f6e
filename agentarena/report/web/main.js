// Finds the page for an address, and shows it.

const byId = (id) => document.getElementById(id);
const withKey = (items, key) => items.find((item) => item.key === key);

function pageAt(path) {
  const [, kind, first, second] = path.split("/");
  const found = (item, page) => item && page(item);
  switch (kind) {
    case undefined:
    case "":
      if (report.card) return cardPage();
      return report.tasks.length ? taskPage(report.tasks[0]) : progressPage();
    case "progress":
      return isServed ? progressPage() : null;
    case "part":
      return found(withKey(report.rows, first)?.block, (block) =>
        partPage(block, decodeURIComponent(second)),
      );
    case "task":
      return found(
        report.tasks.find((task) => links.task(task) === `#${path}`),
        taskPage,
      );
    case "model":
      return found(withKey(report.rows, first), modelPage);
    case "cell":
      return found(withKey(report.rows, first), (row) =>
        cellPage(row, withKey(report.cases, second)),
      );
    case "trial":
      return (
        found(withKey(report.trials, first), replayPage) ??
        found(withKey(live.unfinished, first), unfinishedPage)
      );
    default:
      return null;
  }
}

/** For each entry of the browser's history, where the reader was on leaving it. */
const visits = new Map();
let current = { visit: null, page: null };

async function navigate() {
  const isFirst = current.visit === null;
  visits.set(current.visit, {
    scroll: scrollY,
    link: document.activeElement?.getAttribute("href"),
  });
  const visit = history.state?.visit ?? Math.random();
  history.replaceState({ visit }, "");
  const mine = (current = { visit, page: null });
  let page;
  try {
    page =
      (await pageAt(address().path)) ??
      messagePage("Not in this report", "The link names something that this report does not hold.");
  } catch (error) {
    page = messagePage("This cannot be shown", `${capitalized(error.message)}.`);
  }
  if (mine !== current) return;
  current.page = page;
  document.title = visible(`${page.title} · agentarena`);
  showTabs();
  document.querySelector("#sections [aria-current]")?.scrollIntoView({ block: "nearest" });
  fill(byId("view"), page.content);

  const left = visits.get(visit);
  const link =
    left?.link &&
    [...byId("view").querySelectorAll("a")].find((each) => each.getAttribute("href") === left.link);
  if (!isFirst) (link || document.querySelector("h1")).focus({ preventScroll: true });
  if (!left && page.target) byId(page.target)?.scrollIntoView();
  else scrollTo(0, left?.scroll ?? 0);
}

function showTabs() {
  const { task: shown, isCard, isProgress } = current.page ?? {};
  const tab = (title, href, isCurrent) =>
    html("a", { href, "aria-current": isCurrent ? "page" : null }, title);
  fill(
    byId("sections"),
    report.card && tab("All tasks", "#/", isCard),
    report.tasks.map((task) => tab(task.title, links.task(task), task.key === shown?.key)),
    isServed && tab(progressTitle(), links.progress, isProgress),
  );
}

function onKey(event) {
  const hasOwnKeys = event.target.closest("select, .unfolded");
  const isTaken = event.altKey || event.ctrlKey || event.metaKey || hasOwnKeys;
  if (!isTaken && current.page?.onKey?.(event.key)) event.preventDefault();
}

function setUpTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => {
    root.dataset.theme = preferences.get("theme") ?? (system.matches ? "dark" : "light");
    fill(byId("theme"), root.dataset.theme === "dark" ? "Light" : "Dark");
  };
  byId("theme").addEventListener("click", () => {
    preferences.set("theme", root.dataset.theme === "dark" ? "light" : "dark");
    apply();
  });
  system.addEventListener("change", apply);
  apply();
}

function colophon() {
  const { version, without_verdict: unfinished, duplicates, games } = report;
  return [
    `Written by agentarena ${version}.`,
    unfinished > 0 && `Left out: ${counted(unfinished, "record")} without a verdict.`,
    duplicates > 0 && `Left out: ${counted(duplicates, "duplicate")}.`,
    ...new Set(Object.values(games).map((look) => look.credit)),
  ]
    .filter(Boolean)
    .join(" ");
}

async function start() {
  setUpTheme();
  try {
    if (isServed) Object.assign(live, await fetched("progress"));
    await loadIndex();
  } catch (error) {
    fill(byId("view"), heading([], "This report cannot be read", `${capitalized(error.message)}.`));
    return;
  }
  fill(byId("colophon"), colophon());
  history.scrollRestoration = "manual";
  addEventListener("hashchange", navigate);
  addEventListener("keydown", onKey);
  await navigate();
  if (isServed) follow();
}

start();
