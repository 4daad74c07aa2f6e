// Draws a position. One unit is one square; how things look comes from the game, as `look`.

const MARGIN = 0.36;

/** Each kind differs by its dashes or its mark, as well as by its colour. */
const ARROWS = {
  played: { colour: "#1456c0", width: 0.13 },
  reply: { colour: "#c2500a", width: 0.13 },
  better: { colour: "#0b7a3b", width: 0.13, mark: "★" },
  simulated: { colour: "#7b2fc4", width: 0.09, dashes: "0.14 0.08" },
  illegal: { colour: "#c4141c", width: 0.09, dashes: "0.06 0.08", mark: "✗" },
};

function piecesAfter(frames) {
  const pieces = new Map();
  for (const [square, piece] of frames.flatMap((frame) => Object.entries(frame.changes))) {
    if (piece) pieces.set(square, piece);
    else pieces.delete(square);
  }
  return pieces;
}

function pieceSetName(look) {
  const names = Object.keys(look.piece_sets);
  return names.find((name) => name === preferences.get("pieces")) ?? names[0];
}

/** The last of `frames`, as the side `bottom` sees it. `arrows` are { kind, move }. */
function drawBoard(look, frames, bottom, arrows = []) {
  const frame = frames.at(-1);
  if (isShown(frame.text)) return html("pre.board", frame.text);
  const isTurned = bottom === look.sides[1];
  const files = isTurned ? look.files.toReversed() : look.files;
  const ranks = isTurned ? look.ranks.toReversed() : look.ranks;
  const placed = piecesAfter(frames);
  const corner = (square, x, y) => [square, { x, y, isOccupied: placed.has(square) }];
  const corners = new Map(
    files.flatMap((file, x) => ranks.map((rank, y) => corner(file + rank, x, y))),
  );
  const cornersIn = (move) =>
    (move?.toLowerCase().match(/[a-z]\d+/g) ?? []).map((name) => corners.get(name)).filter(Boolean);

  const pieces = [...placed].map(([square, [side, kind]]) => {
    const { x, y } = corners.get(square);
    const attributes = { transform: `translate(${x} ${y})`, "data-square": square };
    return svg("g.piece", attributes, svg("title", `${side} ${kind}`), drawPiece(look, side, kind));
  });
  const size = { width: files.length, height: ranks.length };
  return svg(
    "svg.board",
    {
      viewBox: `${-MARGIN} 0 ${size.width + MARGIN} ${size.height + MARGIN}`,
      role: "img",
      "aria-label": `The position ${frame.fen}`,
    },
    look.background
      ? svg("use", { href: `#${look.background}` })
      : [...corners.values()].map((at) => unitSquare("plain", at)),
    files.map((file, x) => svg("text.coordinate", { x: x + 0.5, y: size.height + 0.28 }, file)),
    ranks.map((rank, y) => svg("text.coordinate", { x: -0.2, y: y + 0.58 }, rank)),
    cornersIn(frame.move).map((at) => unitSquare("last", at)),
    pieces,
    arrows.map(({ kind, move }) => drawArrow(kind, cornersIn(move))),
  );
}

const unitSquare = (kind, { x, y }) => svg(`rect.${kind}`, { x, y, width: 1, height: 1 });

function drawPiece(look, side, kind) {
  const id = look.piece_sets[pieceSetName(look)]?.[`${side} ${kind}`];
  if (id) return svg("use", { href: `#${id}` });
  return svg(
    "g.disc",
    { class: side === look.sides[0] ? "first" : "second" },
    svg("circle", { cx: 0.5, cy: 0.5, r: 0.38 }),
    svg("text", { x: 0.5, y: 0.65 }, (look.has_one_kind ? side : kind).charAt(0).toUpperCase()),
  );
}

/**
 * A move that names one square is a ring, and one that names none is not drawn.
 * An arrow stops short of a piece, so as not to hide it.
 */
function drawArrow(kind, corners, markOffset = { x: 0.26, y: -0.26 }) {
  if (!corners.length) return null;
  const { colour, width, dashes, mark } = ARROWS[kind];
  const [from, to] = [corners[0], corners.at(-1)].map(({ x, y }) => ({ x: x + 0.5, y: y + 0.5 }));
  const length = Math.hypot(to.x - from.x, to.y - from.y);
  const degrees = (Math.atan2(to.y - from.y, to.x - from.x) * 180) / Math.PI;
  const neck = length - (corners.at(-1).isOccupied ? 0.5 : 0.26);
  const shaft = length ? `M.28 0H${neck + 0.01}` : "M.44 0A.44.44 0 1 0-.44 0A.44.44 0 1 0 .44 0";
  const stroke = { d: shaft, fill: "none", "stroke-dasharray": dashes };
  const hollow = { fill: "#fff", stroke: colour, "stroke-width": 0.05, "stroke-linejoin": "round" };
  const head = dashes ? hollow : { fill: colour, stroke: "#fff", "stroke-width": 0.025 };
  const markPlace = { transform: `translate(${to.x + markOffset.x} ${to.y + markOffset.y})` };
  return svg(
    "g.arrow",
    { "data-kind": kind },
    svg(
      "g",
      { transform: `translate(${from.x} ${from.y}) rotate(${degrees})` },
      svg("path", { ...stroke, stroke: "#fff", "stroke-width": width + 0.05, opacity: 0.8 }),
      length > 0 && svg("path", { d: `M${neck} -.18l.3 .18l-.3 .18z`, ...head }),
      svg("path", { ...stroke, stroke: colour, "stroke-width": width }),
    ),
    mark &&
      svg(
        "g",
        markPlace,
        svg("circle", { r: 0.18, fill: colour }),
        svg("text.mark", { y: 0.09 }, mark),
      ),
  );
}

/** A sample of an arrow, for a legend. */
function arrowSample(kind) {
  const ends = [0, 1.1].map((x) => ({ x, y: 0 }));
  const arrow = drawArrow(kind, ends, { x: 0.26, y: 0 });
  return svg("svg.sample", { viewBox: "0.7 0.2 1.4 0.6", "aria-hidden": "true" }, arrow);
}
