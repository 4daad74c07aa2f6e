"""Three scaffolds around a model, for the `repl` protocol. `scaffolds.yaml` runs them."""

import asyncio
import re

from agentarena.core.plugins import load_game


def user(text):
    return {"role": "user", "content": text}


class Notes:
    """Keeps a board of its own and the model's notes, and shows both before each reply."""

    def __init__(self, game="xiangqi"):
        self.game = load_game(game)

    def complete(self, messages, trial):
        state, (*earlier, news) = trial.state, messages
        if not state:  # A fork begins with a conversation, so all of it is read.
            told = "\n".join(m["content"] for m in messages if m["role"] == "user")
            state.update(fen=re.search(r"^FEN: (.+)", told, re.M)[1], notes=[])
        else:
            told = news["content"]
        board = self.game.board(state["fen"])
        for move in re.findall(r"^(?:You|The opponent) played (\w+)", told, re.M):
            board.push(move)
        state["fen"] = board.fen()

        reminder = [f"The board now:\n{board.draw()}\nFEN: {board.fen()}", *state["notes"]]
        reminder.append("To be shown a line again later, begin it with NOTE:")
        reply = trial.call([*earlier, user("\n\n".join([news["content"], *reminder]))])
        state["notes"] += re.findall(r"^NOTE:.*", reply.text, re.M)
        return reply


class BestOf:
    """Draws n replies at once, and lets a cheaper model choose among them."""

    def __init__(self, n=3):
        self.n = n

    async def complete(self, messages, trial):
        drafts = await asyncio.gather(*(trial.acall(messages) for _ in range(self.n)))
        texts = sorted({draft.text for draft in drafts})  # In one order, also after a resume.
        if len(texts) == 1:
            return texts[0]
        listed = "\n\n".join(f"Reply {n}:\n{text}" for n, text in enumerate(texts, start=1))
        question = f"{listed}\n\nWhich of these replies is best? End with its number."
        asked = [*messages[:-1], user(f"{messages[-1]['content']}\n\n{question}")]
        verdict = await trial.acall(asked, model="critic")
        named = [int(word) for word in re.findall(r"\b\d\b", verdict.text)]
        return texts[named[-1] - 1] if named and 1 <= named[-1] <= len(texts) else texts[0]


class Summariser:
    """Replaces all but the latest messages with a summary, whenever there are too many."""

    def __init__(self, most_messages=12):
        self.most_messages = most_messages

    def complete(self, messages, trial):
        state = trial.state
        if len(messages) - state.get("start", 1) > self.most_messages:
            *older, _ = self.shortened(messages, state)
            asked = user("Summarise the game so far: the position, the moves and your plan.")
            state.update(summary=trial.call([*older, asked]).text, start=len(messages) - 1)
        return trial.call(self.shortened(messages, state))

    def shortened(self, messages, state):
        if "summary" not in state:
            return messages
        first, *rest = messages[state["start"] :]
        opening = user(f"Your summary of the game:\n{state['summary']}\n\n{first['content']}")
        return [messages[0], opening, *rest]
