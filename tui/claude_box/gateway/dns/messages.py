"""Reads DNS queries and writes their replies (RFC 1035), with no I/O.

A query has one question, whose name is not compressed. What follows it, such as EDNS, is not read.
"""

import struct
from enum import IntEnum
from typing import NamedTuple

TTL = 60
MAX_REPLY = 512
"""What every client takes over UDP."""

_HEADER = struct.Struct("!HHHHHH")
_TYPE_AND_CLASS = struct.Struct("!HH")
_IS_REPLY, _OPCODE, _RECURSION_DESIRED, _RECURSION_AVAILABLE = 0x8000, 0x7800, 0x100, 0x80
_INTERNET = 1
_MAX_LABEL, _MAX_NAME = 63, 255
_QUESTIONS_NAME = b"\xc0\x0c"  # A pointer to just after the header.


class Type(IntEnum):
    A = 1
    CNAME = 5
    PTR = 12
    AAAA = 28
    SVCB = 64
    HTTPS = 65


class Code(IntEnum):
    NO_ERROR = 0
    FORMAT_ERROR = 1
    NO_SUCH_NAME = 3
    NOT_IMPLEMENTED = 4


class BadQuery(ValueError):
    def __init__(self, reply: bytes = b"") -> None:
        self.reply = reply
        """Empty if the message deserves none."""


class Query(NamedTuple):
    labels: tuple[bytes, ...]
    type: int
    message: bytes
    """Its header and its question, as they were sent."""

    def reply(self, code: Code = Code.NO_ERROR, record: bytes | None = None) -> bytes:
        """Return the reply, with at most one record, of the type that was asked for."""
        answer = b""
        if record is not None:
            fields = struct.pack("!HHIH", self.type, _INTERNET, TTL, len(record))
            answer = _QUESTIONS_NAME + fields + record
        question = self.message[_HEADER.size :]
        return _header(self.message, code, 1, bool(answer)) + question + answer


def parse_query(data: bytes) -> Query:
    """Raises BadQuery."""
    if len(data) < _HEADER.size:
        raise BadQuery
    _, flags, questions, *_ = _HEADER.unpack_from(data)
    if flags & _IS_REPLY:
        raise BadQuery
    if flags & _OPCODE:
        raise BadQuery(_header(data, Code.NOT_IMPLEMENTED))
    labels, at = [], _HEADER.size
    limit = min(len(data) - _TYPE_AND_CLASS.size, at + _MAX_NAME)
    while at < limit and 0 < data[at] <= _MAX_LABEL:
        labels.append(data[at + 1 : at + 1 + data[at]])
        at += 1 + data[at]
    if questions != 1 or at >= limit or data[at]:
        raise BadQuery(_header(data, Code.FORMAT_ERROR))
    kind, record_class = _TYPE_AND_CLASS.unpack_from(data, at + 1)
    query = Query(tuple(labels), kind, data[: at + 1 + _TYPE_AND_CLASS.size])
    if record_class != _INTERNET:
        raise BadQuery(query.reply(Code.NOT_IMPLEMENTED))
    return query


def encode_query(name: str, kind: int) -> bytes:
    header = _HEADER.pack(1, _RECURSION_DESIRED, 1, 0, 0, 0)
    return header + encode_name(name) + _TYPE_AND_CLASS.pack(kind, _INTERNET)


def encode_name(name: str) -> bytes:
    """Spell a canonical host name as a record holds it."""
    return b"".join(bytes([len(label)]) + label for label in name.encode().split(b".")) + b"\0"


def _header(query: bytes, code: Code, questions: int = 0, answers: int = 0) -> bytes:
    number, flags, *_ = _HEADER.unpack_from(query)
    flags = flags & (_OPCODE | _RECURSION_DESIRED) | _IS_REPLY | _RECURSION_AVAILABLE | code
    return _HEADER.pack(number, flags, questions, answers, 0, 0)
