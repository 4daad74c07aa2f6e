// The page of one trial.

async function replayPage(trial) {
  const { row, game } = trial;
  const replay = await loadReplay(trial);
  const viewer = replay.frames ? new Viewer(trial, replay) : null;
  const ending = `${endingName(trial.reason)}, after ${plies(trial.plies)}`;
  const content = [
    game ? gameHeading(trial, replay, ending) : trialHeading(trial, replay, ending),
    replay.mismatch &&
      html(
        "p.notice",
        `This record does not replay, and is shown as it is stored: ${replay.mismatch}`,
      ),
    forkNotice(trial, replay),
    game && !trial.scored && html("p.notice", `This game is not counted. ${UNCOUNTED}`),
    replay.penalty && html("p.notice", replay.penalty),
    row.diagnosis && !trial.passed && !trial.cause && !replay.mismatch &&
      html("p.notice", `This loss was not searched for its turning point. ${whyUnsearched()}`),
    trial.cause === "no_win_found_within_limit" &&
      html("p.notice", "This loss has no turning point, since the search found no win in it."),
    viewer?.element ?? html("div.transcript", wholeTranscript(replay, null, report.games[row.score.game])),
    html(
      "p.note",
      facts(
        ["Record: ", html("code", replay.file)],
        replay.departures && `non-standard by ${replay.departures.join(", ")}`,
      ),
    ),
  ];
  const title = game
    ? pairingName(trial)
    : `${row.label}: ${caseName(trial.case)}, trial ${trial.number}`;
  const onKey = (key) => viewer?.press(key);
  return { title, task: row.task, content, onKey, isOutdated: () => false };
}

function trialHeading(trial, replay, ending) {
  const { row, case: position } = trial;
  const siblings = row.byCase.get(position);
  const trail = [
    taskCrumb(row.task),
    rowCrumb(row),
    ["All trials of this position", links.cell(row, position)],
  ];
  const details = facts(
    [verdictBadge(trial), ending],
    ...caseFacts(position),
    replay.opponent && `against ${replay.opponent}`,
    isShown(replay.rewards?.reward) && `reward ${fixed(replay.rewards.reward, 2)}`,
    siblings.length > 1 && ["trial ", siblings.map((each) => trialChip(each, trial))],
  );
  return heading(trail, position.title ?? position.id, details);
}

function gameHeading(trial, replay, ending) {
  const { row, game, winner } = trial;
  const victor = winner === game.side ? game.model : game.opponent;
  const details = facts(
    [badge(winner === "draw" ? "Drawn" : `Won by ${victor}, as ${winner}`), ending],
    game.round ? `round ${game.round}` : trial.case.id,
    trial.case.title,
    replay.case.opening && `after the opening ${replay.case.opening.join(" ")}`,
    replay.opponent,
  );
  return heading([taskCrumb(row.task), rowCrumb(row)], pairingName(trial), details);
}

/** The side that moves first in the game is named first. */
function pairingName({ row, game }) {
  const names = [game.model, game.opponent];
  const isSecond = report.games[row.score.game]?.sides[1] === game.side;
  return (isSecond ? names.toReversed() : names).join(" – ");
}

/** A line for each position, named for the move that is played from it. */
function moveList({ trial, replay, look, evaluation }, go) {
  const item = (frame, ply) => {
    const next = replay.frames[ply + 1];
    const side = { class: frame.turn === look.sides[0] ? "first" : "second", title: frame.turn };
    const loss = evaluation?.losses[ply];
    const marks = [
      simulationsAt(replay, ply).length > 0 &&
        html("span.simulated", { title: "Simulated first" }, "⇢"),
      replay.missed?.ply === ply && html("span.better", { title: "Turning point" }, "★"),
      loss >= NOTABLE_LOSS && html("span.loss", { title: "Centipawns lost" }, `−${loss}`),
    ];
    const label = [
      html("span.ply", next && ply + 1),
      next
        ? [html("span.side", side), moveName(next)]
        : html("i", capitalized(endingName(trial.reason))),
      html("span.marks", marks),
    ];
    return html(
      "li",
      button(label, () => go({ ply }), { tabindex: -1, "data-place": ply }),
    );
  };
  return replay.frames.map(item);
}
