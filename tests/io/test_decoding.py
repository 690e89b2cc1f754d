"""File loading, size limits and encoding detection."""

import gzip

import pytest

from orangecontrib.patterns import DataError, read_baskets
from orangecontrib.patterns.io import decoding
from orangecontrib.patterns.preprocessing import adapters

from .support import get_baskets, read_content


def test_missing_file_and_directory_raise_error(tmp_path):
    with pytest.raises(DataError, match="does not exist"):
        read_baskets(tmp_path / "gone.csv")
    with pytest.raises(DataError, match="directory"):
        read_baskets(tmp_path)


def test_oversized_file_is_rejected_before_reading(tmp_path):
    with open(tmp_path / "huge.csv", "wb") as file:
        file.truncate(decoding.MAX_FILE_BYTES + 1)
    with pytest.raises(DataError, match="1 GB"):
        read_baskets(tmp_path / "huge.csv")


@pytest.mark.parametrize(
    ("module", "limit"),
    [(decoding, "MAX_FILE_BYTES"), (decoding, "MAX_LINE_COUNT"), (adapters, "MAX_ITEM_COUNT")],
)
def test_exceeded_limit_raises_error(tmp_path, monkeypatch, module, limit):
    content = gzip.compress("".join(f"fig,oat,item{n}\n" for n in range(2000)).encode())
    monkeypatch.setattr(module, limit, len(content) if limit == "MAX_FILE_BYTES" else 1000)
    with pytest.raises(DataError, match="limit"):
        read_content(tmp_path, content)


def test_encoding_is_detected_from_last_line(tmp_path):
    content = ("fig,oat,yam\nfig\n" * 30_000 + "crème,thé\n").encode("cp1252")
    assert get_baskets(read_content(tmp_path, content).table[-1:]) == [["crème", "thé"]]


JAPANESE_WORDS = "りんご みかん 牛乳 おにぎり 食パン コーヒー お茶 卵 納豆 豆腐"
JAPANESE_WORDS += " チョコレート 弁当 野菜ジュース"


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("utf-8", "fig thé"),
        ("cp1252", "Käse Würstchen Müsli Brötchen"),
        ("cp1251", "молоко хлеб масло сметана"),
        ("cp932", JAPANESE_WORDS),
        ("cp949", "사과 우유 김치 고구마"),
    ],
)
def test_encoding_is_detected(tmp_path, encoding, words):
    text = "order,item\n" + "".join(f"1,{word}\n" for word in words.split())
    assert get_baskets(read_content(tmp_path, text.encode(encoding)).table) == [
        sorted(words.split())
    ]
