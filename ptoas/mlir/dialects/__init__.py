"""The op builders of each dialect. A name is made from the op's definition when it is first asked for."""
