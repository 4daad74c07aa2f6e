// The page of one trial: the board, the moves, and the transcript beside them.

const KEYS = [
  ["← →", "step"],
  ["Home End", "first, last"],
  ["T", "turning point"],
  ["S", "next side line"],
  ["Esc", "back to the game"],
  ["F", "flip"],
];

async function replayPage(trial) {
  const { row, case: position } = trial;
  const replay = await loadReplay(trial);
  const viewer = replay.frames ? new Viewer(trial, replay) : null;
  const siblings = row.byCase.get(position);
  const trail = [
    taskCrumb(row.task),
    rowCrumb(row),
    ["All trials of this position", links.cell(row, position)],
  ];
  const details = [
    verdictBadge(trial),
    facts(`${endingName(trial.reason)}, after ${plies(trial.plies)}`),
    caseFacts(position),
    facts(
      replay.opponent && `against ${replay.opponent}`,
      replay.rewards && `reward ${fixed(replay.rewards.reward, 2)}`,
      siblings.length > 1 && ["trial ", siblings.map((each) => trialChip(each, trial))],
    ),
  ];
  const content = [
    heading(trail, position.title ?? position.id, details),
    replay.mismatch &&
      html(
        "p.notice",
        `This record does not replay, and is shown as it is stored: ${replay.mismatch}`,
      ),
    viewer?.element ?? html("div.transcript", wholeTranscript(replay, null)),
    html(
      "p.note",
      facts(
        ["Record: ", html("code", replay.file)],
        replay.departures && `non-standard by ${replay.departures.join(", ")}`,
      ),
    ),
  ];
  const title = `${row.score.model}: ${caseName(position)}, trial ${trial.number}`;
  return { title, task: row.task, content, onKey: (key) => viewer?.press(key) };
}

function wholeTranscript(replay, go) {
  const turns = new Set(replay.seats.flatMap((seat) => seat.entries.map((entry) => entry.ply)));
  return [...turns].sort((a, b) => a - b).map((ply) => turnBlocks(replay, ply, go));
}

class Viewer {
  constructor(trial, replay) {
    this.trial = trial;
    this.replay = replay;
    this.look = report.games[trial.row.score.game];
    this.bottom = replay.seats[0].side;
    this.last = replay.frames.length - 1;

    this.status = html("p.status", { "aria-live": "polite" });
    this.board = html("div.frame");
    this.legend = html("ul.arrows");
    this.fen = html("code.fen");
    this.moves = this.moveList();
    this.notice = html("div");
    this.turns = html("div");
    this.everyTurn = html("input", { type: "checkbox", onchange: () => this.go(this.place) });
    const keys = KEYS.map(([key, meaning]) => html("span", html("kbd", key), ` ${meaning}`));
    this.element = html(
      "div.viewer",
      html("div.stage", this.status, this.board, this.controls(), this.legend),
      html("div.record", this.moves, this.fen, html("p.keys", keys)),
      html(
        "div.transcript",
        html("label.every", this.everyTurn, " Every turn"),
        this.notice,
        this.turns,
      ),
    );
    this.show({ ply: queryNumber("ply"), line: queryNumber("line"), step: queryNumber("step") });
  }

  controls() {
    const key = (label, name, title) =>
      button(label, () => this.press(name), { title, "aria-label": title });
    const sets = Object.keys(this.look.piece_sets);
    const nextSet = () => {
      preferences.set("pieces", sets[(sets.indexOf(pieceSetName(this.look)) + 1) % sets.length]);
      this.go(this.place);
    };
    return html(
      "div.controls",
      key("|‹", "Home", "First position"),
      key("‹", "ArrowLeft", "Previous move"),
      key("›", "ArrowRight", "Next move"),
      key("›|", "End", "Last position"),
      this.replay.missed && key("★", "t", "Turning point"),
      html("span.spacer"),
      button("Flip", () => this.press("f")),
      sets.length > 1 && button("Pieces", nextSet, { title: sets.join(" or ") }),
    );
  }

  moveList() {
    const { frames, missed } = this.replay;
    const item = (frame, ply) => {
      const next = frames[ply + 1];
      const marks = [
        simulationsAt(this.replay, ply).length > 0 &&
          html("span.simulated", { title: "Simulated first" }, "⇢"),
        missed?.ply === ply && html("span.better", { title: "Turning point" }, "★"),
      ];
      const label = [
        html("span.ply", next && ply + 1),
        next &&
          html("span.side", {
            class: frame.turn === this.look.sides[0] ? "first" : "second",
            title: frame.turn,
          }),
        next ? moveName(next) : html("i", capitalized(endingName(this.trial.reason))),
        html("span.marks", marks),
      ];
      return html(
        "li",
        button(label, () => this.go({ ply }), { tabindex: -1, "data-place": ply }),
      );
    };
    return html("ol.moves", { "aria-label": "Moves" }, frames.map(item));
  }

  /** Whether the key means anything here. */
  press(key) {
    const { ply, line, step } = this.place;
    const by = (count) =>
      line && step + count >= 0
        ? { ply, line, step: step + count }
        : { ply: line ? ply : ply + count };
    const turn = turnShownAt(this.replay, ply);
    const places = {
      ArrowLeft: by(-1),
      ArrowRight: by(1),
      Home: { ply: 0 },
      End: { ply: this.last },
      Escape: { ply },
      t: this.replay.missed && { ply: this.replay.missed.ply },
      s: linesAt(this.replay, turn).length > 0 && { ply: turn, line: (line ?? 0) + 1 },
      f: this.place,
    };
    const place = places[key.length === 1 ? key.toLowerCase() : key];
    if (key.toLowerCase() === "f")
      this.bottom = this.look.sides.find((side) => side !== this.bottom);
    if (place) this.go(place);
    return Boolean(place);
  }

  go(wanted) {
    this.show(wanted);
    const { ply, line, step } = this.place;
    setQuery({ ply, line, step });
  }

  show(wanted) {
    const { ply, line: number, step } = (this.place = placeIn(this.replay, wanted));
    const { frames, arrows, line } = sceneAt(this.replay, this.place);
    fill(this.board, drawBoard(this.look, frames, this.bottom, arrows)).dataset.line =
      line?.kind ?? "";
    fill(
      this.legend,
      arrows.map(({ kind, label, frame }) =>
        html("li", arrowSample(kind), html("b", label), " ", moveName(frame)),
      ),
    );
    fill(this.fen, frames.at(-1).fen);
    const toMove =
      ply < this.last || line ? `${capitalized(frames.at(-1).turn)} to move` : "The end";
    const where = line
      ? [
          html("b", line.name),
          `, step ${step} of ${line.frames.length} `,
          button("Back to the game", () => this.go({ ply }), { class: "link" }),
        ]
      : `Ply ${ply} of ${this.last}`;
    fill(this.status, html("span", where), html("span.muted", toMove));
    this.showTranscript(turnShownAt(this.replay, ply));

    for (const each of this.element.querySelectorAll("[data-place]")) {
      const isCurrent = [`${ply}`, `${ply} ${number} ${step}`].includes(each.dataset.place);
      each.setAttribute("aria-current", isCurrent ? "step" : "false");
    }
    requestAnimationFrame(() => this.revealMove());
  }

  /** It is drawn again only for another turn, so that what the reader unfolded stays open. */
  showTranscript(turn) {
    const go = (place) => this.go(place);
    const isMissed = this.replay.missed?.ply === turn;
    if (isMissed !== this.notice.hasChildNodes())
      fill(this.notice, isMissed && missedNotice(this.replay, this.trial, go));
    const shown = this.everyTurn.checked ? "all" : turn;
    if (shown === this.shownTurn) return;
    this.shownTurn = shown;
    fill(
      this.turns,
      shown === "all" ? wholeTranscript(this.replay, go) : turnBlocks(this.replay, turn, go),
    );
    if (!this.turns.hasChildNodes()) fill(this.turns, html("p.muted", "The opponent moves first."));
  }

  /** Scrolls the list alone: `scrollIntoView` would move the page too. */
  revealMove() {
    const item = this.moves.children[this.place.ply];
    const lowest = item.offsetTop + 2 * item.offsetHeight - this.moves.clientHeight;
    this.moves.scrollTop = clamp(this.moves.scrollTop, lowest, item.offsetTop - item.offsetHeight);
  }
}
