// A tournament's standings and its cross table.

const rating = (elo) => fixed(elo, 0);

function tournamentSections(rows) {
  const tournaments = [...groupBy(rows, (row) => row.score.settings_digest)];
  return tournaments.map(([key, entrants]) => {
    const name = tournaments.length > 1 ? ` (${key})` : "";
    return [standings(entrants, name), entrants.length > 1 && crossTable(entrants, name)];
  });
}

function standings(rows, name) {
  const ends = rows.flatMap(({ score }) => score.elo_95ci);
  const scale = [
    Math.floor((Math.min(...ends) - 1) / 100) * 100,
    Math.ceil(Math.max(...ends) / 100) * 100,
  ];
  const headers = [
    ["Rank", "Points", "Buchholz"].map((each) => numberHeader(each)),
    numberHeader("S–B", "Sonneborn–Berger"),
    recordHeader(),
    numberHeader("Byes"),
    numberHeader("Elo (95% CI)"),
    axisHeader(scale[0], (scale[0] + scale[1]) / 2, scale[1]),
    spendingHeaders(),
  ];
  const cells = ({ score }) => [
    [
      score.rank,
      html("b", score.points),
      score.buchholz,
      score.sonneborn_berger,
      record(score),
      score.byes,
    ].map((each) => numberCell(each)),
    numberCell(withInterval(score.elo, score.elo_95ci, rating)),
    html("td.chart", intervalStrip(score.elo, score.elo_95ci, scale)),
    spendingCells(score),
  ];
  const { system, rounds } = rows[0].score;
  return section(
    `Standings${name}`,
    `${capitalized(system)}, ${counted(rounds, "round")}. Points decide the rank; then Buchholz, then Sonneborn–Berger.`,
    modelTable("Standings", rows, headers, cells, notedModelHeader),
  );
}

function crossTable(rows, name) {
  const line = (row, place) => {
    const games = groupBy(row.trials, (trial) => gameFor(row, trial).opponent);
    const cell = (other) =>
      other === row
        ? html("td.self", { "aria-label": "itself" })
        : html(
            "td",
            games.get(other.score.model)?.map((trial) => gameChip(row, trial)),
          );
    const model = modelHeader(row);
    model.firstChild.prepend(html("span.place", place + 1), " ");
    return html("tr", model, rows.map(cell), numberCell(html("b", row.score.points)));
  };
  const column = ({ score }, place) => html("th", { scope: "col", title: score.model }, place + 1);
  const head = html("thead", headerRow("Model", rows.map(column), numberHeader("Points")));
  return section(
    `Cross table${name}`,
    "What each row's model scored against each column's; its points include byes. A result opens its game.",
    scrolling("Cross table", html("table.cross", head, html("tbody", rows.map(line)))),
  );
}
