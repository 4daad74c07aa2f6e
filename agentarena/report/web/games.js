// Whole games: the chips that open them, and their list.

const POINTS = { won: "1", drawn: "½", lost: "0" };

const UNCOUNTED =
  "A game is not counted if an earlier playing of it is here too, or while a rating waits for " +
  "the games before it.";

/** A game as it went for the model of `row`, which in a tournament may be either player. */
function gameFor(row, trial) {
  const { model, side, opponent } = trial.game;
  const isNamed = model === row.score.model;
  const result = trial.winner === "draw" ? "drawn" : trial.passed === isNamed ? "won" : "lost";
  const otherSide = report.games[row.score.game]?.sides.find((each) => each !== side);
  return { result, side: isNamed ? side : otherSide, opponent: isNamed ? opponent : model };
}

const RESULT_KINDS = { won: "good", lost: "bad" };

function gameLink(row, trial) {
  const judge = row !== trial.row && row.score.judge;
  return links.trial(trial) + (judge ? `?judge=${judge.key}` : "");
}

function gameChip(row, trial) {
  const { result, side, opponent } = gameFor(row, trial);
  const label = `${row.label} as ${side} against ${opponent}: ${result}, ${endingName(trial.reason)}`;
  const attributes = {
    href: gameLink(row, trial),
    class: RESULT_KINDS[result],
    title: label,
    "aria-label": label,
  };
  return html("a.chip.result", attributes, POINTS[result]);
}

const gameChips = (row, trials) => trials.map((trial) => gameChip(row, trial));

function gameTable(row, trials) {
  const { judge } = row.score;
  const line = (trial) => {
    const { result, side, opponent } = gameFor(row, trial);
    const name = trial.game.round ? `Round ${trial.game.round}` : trial.case.id;
    return [
      [html("a", { href: gameLink(row, trial) }, name), " ", trial.case.title],
      opponent,
      side,
      [
        badge(capitalized(result), RESULT_KINDS[result]),
        !trial.scored && badge("not counted", "warning"),
      ],
      endingName(trial.reason),
      trial.plies,
      Boolean(judge) && decimal(trial.game.acpl[judge.key]),
    ];
  };
  const headers = ["Game", "Opponent", "Side", "Result", "Ending", numberHeader("Plies")];
  return [
    listTable("Games", [...headers, judge && numberHeader("ACPL")], trials.map(line)),
    trials.some((trial) => !trial.scored) && html("p.note", UNCOUNTED),
  ];
}
