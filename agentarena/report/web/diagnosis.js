// The four gaps and the causes of losses, as `arena diagnose` gives them.

function rateCell(diagnosis, name) {
  const count = diagnosis.counts[name];
  if (!count) return html("td.rate.muted", diagnosis.n_trials ? "not searched" : NOTHING);
  const detail = `${whole(count.hits)}/${whole(count.total)}`;
  return figureCell(name, diagnosis[`${name}_rate`], diagnosis[`${name}_rate_95ci`], detail);
}

function figureCell(name, rate, interval, detail) {
  if (!isShown(rate)) return html("td.rate.muted", { title: "Nothing to count" }, NOTHING);
  const figure = html("div", withInterval(rate, interval));
  return html(
    "td.rate",
    { "data-figure": name },
    figure,
    html("div.measure", bar(rate), html("span.interval", detail)),
  );
}

function consistencyFigures({ consistency }) {
  return ["pass_at_k", "pass_hat_k"].map((name) =>
    figureCell(name, consistency?.[name], consistency?.[`${name}_95ci`], `k = ${consistency?.k}`),
  );
}

function diagnosisSections(all) {
  const rows = all.filter((row) => row.diagnosis);
  const waiting = "The diagnosis is still being worked out, and may lack the latest trials.";
  const isAwaited = live.is_diagnosing && all[0].task.name === "endgame";
  return [
    rows.length > 0 && [gapsSection(rows), causesSection(rows)],
    isAwaited && html("p.notice", waiting),
  ];
}

function gapsSection(rows) {
  const gaps = [
    ["Conversion", "Finds the first move", "… and wins", "Any proven first move", "… and wins"],
    ["Consistency", "pass@k", "pass^k"],
    ["Simulation", "Stops on an illegal move"],
    ["Opponent", "Replies otherwise"],
  ];
  const cells = ({ diagnosis }) => {
    const rates = (...names) => names.map((name) => rateCell(diagnosis, name));
    return [
      rates("first_move", "conversion", "proven_first_move", "proven_conversion"),
      consistencyFigures(diagnosis),
      rates("simulation_illegal", "opponent_mismatch"),
    ];
  };
  const table = modelTable(
    "The four gaps",
    rows,
    gaps.flatMap((gap) => gap.slice(1)),
    cells,
  );
  const spans = gaps.map(([name, ...figures]) => [name, figures.length]);
  table.querySelector("thead").prepend(spanningLine([["", 1], ...spans]));
  return section(
    "The four gaps",
    "Percentages, with 95% intervals and counts. Does finding the move win the game? Does a win " +
      "repeat? Are simulated lines legal? Does the defender reply as simulated?",
    table,
  );
}

const whyUnsearched = () =>
  isServed
    ? "The search goes on while the server runs, unless it was started with --no-search."
    : "The search was skipped or ran out of time, and writing the report again goes on with it.";

function causesSection(rows) {
  const causes = [...CAUSES.keys()].filter((cause) =>
    rows.some((row) => row.diagnosis.causes[cause]),
  );
  const anyUnsearched = rows.some((row) => row.unsearched_losses);
  if (!causes.length && !anyUnsearched) return null;
  const cells = (row) => {
    const counts = causes.map((cause) => row.diagnosis.causes[cause] ?? 0);
    const failed = counts.reduce((sum, count) => sum + count, row.unsearched_losses);
    const cell = (count, show) => {
      if (!count) return html("td.rate.muted", "0");
      const link = html("a", { href: links.model(row, show) }, whole(count));
      return html(
        "td.rate",
        { "data-cause": show },
        html("div.measure", link, bar(count / failed)),
      );
    };
    return [
      numberCell(whole(failed)),
      causes.map((cause, place) => cell(counts[place], cause)),
      anyUnsearched && cell(row.unsearched_losses, "unsearched"),
    ];
  };
  const headers = [numberHeader("Failed"), causes.map(causeName), anyUnsearched && "Not searched"];
  const { nodes, case_nodes: caseNodes } = rows[0].diagnosis;
  return section(
    "Causes of losses",
    "What the model did at the turning point: the last position in which it had a proven win. " +
      "A count lists its trials.",
    html("div.causes", modelTable("Causes of losses", rows, headers, cells)),
    html(
      "p.note",
      `Searches stop at ${whole(caseNodes)} nodes for a case's start, and at ${whole(nodes)} for ` +
        "each position played. Where no mate was found within the limit, there may still be one.",
      anyUnsearched && ` A loss that is "not searched" has no known cause yet. ${whyUnsearched()}`,
    ),
  );
}
