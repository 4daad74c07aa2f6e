// The leaderboard of endgames and puzzles, and what every table of models shares.

/** What a reader must know before comparing a row with others. */
function rowNotes(row) {
  const { score } = row;
  const short = score.incomplete_cases?.length;
  return [
    !score.standard && badge("non-standard", "warning", "Its settings are not the benchmark's"),
    score.partial && badge("partial", "warning", "Some cases have no scored trial"),
    score.unfinished_trials > 0 &&
      badge(`${score.unfinished_trials} unfinished: ${whyUnfinished(score)}`, "warning"),
    score.trainable_cases > 0 &&
      badge(`${counted(score.trainable_cases, "case")} could have been trained on`, "warning"),
    short > 0 && badge(shortfall(score)),
    score.most_trials > score.trials_per_case &&
      badge(`first ${score.trials_per_case} of ${score.most_trials} trials`),
    score.unjudged_trials > 0 &&
      badge(`${counted(score.unjudged_trials, "trial")} unjudged`, "warning"),
    score.unjudged_games > 0 &&
      badge(`${counted(score.unjudged_games, "game")} unjudged`, "warning"),
    score.distinct_games < score.games &&
      badge(`${score.distinct_games} of ${score.games} games distinct`),
    score.acpl_reversals?.length > 0 &&
      badge(`below ${score.acpl_reversals.join(" and ")} by undecided ACPL`, "warning"),
    score.games_waiting > 0 && badge(`${counted(score.games_waiting, "game")} not counted yet`),
    score.repeats_left_out > 0 &&
      badge(`${counted(score.repeats_left_out, "repeated game")} not counted`),
    defenderBadge(row),
    score.mirrored && badge("mirrored"),
    score.truncated_rate > 0 && badge(`${percent(score.truncated_rate)}% of replies truncated`),
    score.refused_rate > 0 && badge(`${percent(score.refused_rate)}% of replies refused`),
    score.guessed_rate > 0 && badge(`${percent(score.guessed_rate)}% of moves guessed from prose`),
    score.mixed_serving && badge("mixed serving", "warning", score.served_by.join("; ")),
  ].filter(Boolean);
}

const whyUnfinished = (score) => Object.keys(score.unfinished_reasons).map(spaced).join(", ");

function shortfall(score) {
  const isEven = score.n_trials === score.n_cases * score.most_trials;
  if (isEven) return `${counted(score.most_trials, "trial")} a case`;
  const cases = counted(score.incomplete_cases.length, "case");
  return `${cases} under ${counted(score.trials_per_case, "trial")}`;
}

/** What is in a label's brackets has a line of its own, so that the name stays easy to find. */
function modelHeader(row, ...more) {
  const [, model = row.label, settings] = row.label.match(/^(.+?)\[([\w.-]+=.*)\]$/s) ?? [];
  const name = html("a.name", { href: links.model(row), title: row.label }, model);
  return html("th.model", { scope: "row" }, name, settings && html("div.settings", settings), more);
}

const defendersOf = (rows) => [...new Set(rows.flatMap(({ score }) => score.defender?.key ?? []))];

function defenderNote(rows) {
  const keys = defendersOf(rows);
  if (keys.length < 2) return keys.map((key) => html("p.note", `Defender: ${report.defenders[key]}.`));
  return html("p.notice", "These rows faced different defenders, so they are not comparable.");
}

function defenderBadge({ task, score: { defender } }) {
  const known = defendersOf(task.rows).length;
  if (!defender) return known > 0 && badge("defender not recorded");
  return known > 1 && badge(`against ${report.defenders[defender.key]}`, "defender");
}

const notedModelHeader = (row) => modelHeader(row, html("div.notes", rowNotes(row)));

/** A `tbody` for each setting and judge, under its name. */
function bySetting(rows, columns, line) {
  const blockOf = ({ score }) => `${score.setting} ${score.judge?.key}`;
  return [...groupBy(rows, blockOf).values()].map((members) => {
    const { setting, judge } = members[0].score;
    const judged = judge && `, judged by ${judgeName(judge)} with ${judge.hash_mb} MB of hash`;
    const name = html(
      "th",
      { scope: "rowgroup", colspan: columns },
      html("span", settingName(setting), judged),
    );
    return html("tbody", html("tr.setting", name), members.map(line));
  });
}

/** `cells` gives what follows the model's name. */
function modelTable(label, rows, headers, cells, name = modelHeader) {
  const head = headerRow("Model", headers);
  const line = (row) => html("tr", name(row), cells(row));
  const table = html(
    "table.models",
    html("thead", head),
    bySetting(rows, head.children.length, line),
  );
  return scrolling(label, table);
}

const spendingHeaders = () => [numberHeader("Tokens in / out"), numberHeader("Cost")];

function spendingCells({ input_tokens: read, output_tokens: written, cost }) {
  const unknown = () => html("td.number.muted", "unknown");
  const exactly = () => ({ title: `${whole(read)} / ${whole(written)}` });
  return [
    isShown(read)
      ? html("td.number", exactly(), `${compact(read)} / ${compact(written)}`)
      : unknown(),
    isShown(cost) ? numberCell(dollars(cost)) : unknown(),
  ];
}

function leaderboard(rows) {
  const k = Math.max(
    ...rows.map(({ score }) => Math.min(score.trials_per_case, score.most_trials)),
  );
  const headers = [
    numberHeader("pass@1, % (95% CI)"),
    axisHeader(),
    k > 1 && [numberHeader(`◆ pass^${k}`), axisHeader(), numberHeader(`○ pass@${k}`)],
    numberHeader("Solved", "Cases with at least one pass"),
    numberHeader(
      "Invalid, %",
      "Trials forfeited by invalid actions, no command or the reply limit",
    ),
    spendingHeaders(),
  ];
  const cells = ({ score }) => [
    numberCell(withInterval(score.pass_at_k[1], score.pass_at_k_95ci[1])),
    html("td.chart", intervalStrip(score.pass_at_k[1], score.pass_at_k_95ci[1])),
    k > 1 && consistencyCells(score, k),
    numberCell(`${whole(score.solved)}/${whole(score.n_cases)}`),
    numberCell(percent(score.invalid_rate)),
    spendingCells(score),
  ];
  return section(
    "Leaderboard",
    [
      "pass@1 is the share of trials that pass, with a bootstrap interval over cases.",
      k > 1 && ` pass@${k} asks for one pass in ${k} trials of a case, and pass^${k} for all ${k}.`,
    ],
    modelTable("Leaderboard", rows, headers, cells, notedModelHeader),
    defenderNote(rows),
  );
}

function consistencyCells(score, k) {
  if (score.most_trials < k) return [numberCell(NOTHING), html("td"), numberCell(NOTHING)];
  const figure = (name) =>
    numberCell(
      percent(score[name][k]),
      html("div.interval", intervalText(score[`${name}_95ci`][k])),
    );
  const chart = html("td.chart", gapStrip(score.pass_hat_k[k], score.pass_at_k[k]));
  return [figure("pass_hat_k"), chart, figure("pass_at_k")];
}

/** A paper's figures, in a table of their own: they have no trials to link to. */
function publishedSection(rows) {
  const { published } = report;
  if (published?.game !== rows[0].score.game) return null;
  const figures = Object.keys(published.rows[0].modes[published.modes[0]]);
  const title = (figure) => figure.replace("_at_", "@").replace("_hat_", "^");
  const each = (cell) => figures.map((figure) => published.modes.map((mode) => cell(figure, mode)));
  const span = { scope: "colgroup", colspan: published.modes.length };
  const spanning = figures.map((figure) => html("th.number", span, html("div", title(figure))));
  const head = html(
    "thead",
    html("tr.spanning", html("td"), spanning),
    headerRow(
      "Model",
      each((_, mode) => numberHeader(capitalized(mode))),
    ),
  );
  const line = ({ model, modes }) =>
    html(
      "tr",
      html("th.model", { scope: "row" }, model, " ", badge("published")),
      each((figure, mode) => numberCell(percent(modes[mode][figure]))),
    );
  return section(
    `Published in ${published.benchmark}`,
    `Percentages from ${published.source}, over ${whole(published.n_cases)} cases with ` +
      `${counted(published.trials_per_case, "trial")} each. They were not measured here.`,
    published.caveats.map((caveat) => html("p.notice", caveat)),
    scrolling("Published", html("table.models", head, html("tbody", published.rows.map(line)))),
  );
}
