"""One agent's side of one trial: its replies, and the referee's events put into words."""

import math
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from agentarena.core.events import Event
from agentarena.core.messages import Message, images_in
from agentarena.protocols.positions import take_images

Narrator = Callable[[Sequence[Event]], str | None]
"""Gives one message for all that happened since the agent's last reply, if any is due."""


class Conversation:
    """Events are put into words only when the messages are asked for."""

    def __init__(
        self,
        narrate: Narrator,
        system: Callable[[], str] | None,
        images_sent: int | None = None,
        images_dropped_together: int = 1,
    ) -> None:
        """Without a `system` message, the agent is sent only the latest message."""
        self._narrate, self._system, self._images_sent = narrate, system, images_sent
        self._images_dropped_together = images_dropped_together
        self._messages: list[Message] = []
        self._untold: list[Event] = []

    def hear(self, event: Event) -> None:
        self._untold.append(event)

    def add_reply(self, reply: Message) -> None:
        self.messages().append(reply)

    def add_to_news(self, text: str) -> None:
        """End the message that the agent is to answer with some more text."""
        sent, kept = self.context(), self.messages()
        if kept and kept[-1].role in ("user", "tool"):  # Without its package, `paper` has none.
            sent[-1] = kept[-1] = replace(kept[-1], content=f"{kept[-1].content}\n\n{text}")

    def messages(self) -> list[Message]:
        """Return the conversation as a record keeps it."""
        if not self._messages and self._system:
            self._messages.append(Message("system", take_images(self._system())[0]))
        if self._untold:
            # All news since a reply is one message: some APIs refuse two user messages in a row.
            if (news := self._narrate(self._untold)) is not None:
                content, images = take_images(news)
                self._messages += self._as_messages(Message("user", content, images=images))
            self._untold.clear()
        return self._messages

    def context(self) -> list[Message]:
        """Return what the agent is sent."""
        sent = self.messages() if self._system else self.messages()[-1:]
        if not self._images_sent:
            return sent
        surplus, step = len(images_in(sent)) - self._images_sent, self._images_dropped_together
        return _without_first_images(sent, math.ceil(surplus / step) * step)

    def _as_messages(self, news: Message) -> list[Message]:
        """Return the messages in which some news reaches the agent."""
        return [news]


def _without_first_images(messages: list[Message], count: int) -> list[Message]:
    kept = []
    for message in messages:
        kept.append(replace(message, images=message.images[count:]) if count > 0 else message)
        count -= len(message.images)
    return kept
