"""The log of a chat shows its present state, exchange by exchange, in any language."""

import re

import pytest

from assembler import assemble
from tests.support.notes import block, shop_talk, small_talk
from tests.support.samples import actions, assistant, prose, sent, spec, user


def log(*stretches, window=4000):
    """The log of these exchanges, each followed by small talk, with recall off."""
    history = []
    for number, stretch in enumerate(stretches):
        history += [*stretch, *shop_talk(25, start=25 * number)]
    history += [*shop_talk(150, start=500), user("Hm.")]
    return block(assemble(spec(window, history={"recall": False}), {"messages": history}), "work_log")


def exchange(said, answered):
    """The reply goes on to say much that does not matter."""
    return [user(said), assistant(f"{answered} {prose(40).split(': ')[1].capitalize()}")]


REFUSALS = {
    "English": ("Move the pickup to Friday, please.", "Sorry, that day is full."),
    "Polish": ("Proszę przenieść odbiór na piątek.", "Niestety ten dzień jest już zajęty."),
    "Korean": ("수거를 금요일로 옮겨 주세요.", "죄송하지만 그날은 예약이 찼습니다."),
    "Arabic": ("انقل موعد الاستلام إلى يوم الجمعة.", "عذرًا، ذلك اليوم محجوز بالكامل."),
}


@pytest.mark.parametrize("language", REFUSALS)
@pytest.mark.parametrize("window", [1200, 2000, 4000])
def test_a_demand_never_stands_without_its_refusal(language, window):
    demand, refusal = REFUSALS[language]
    written = log(exchange(demand, refusal), window=window)
    assert 0 <= written.find(demand) < written.find(refusal)


CHANGES = {
    "English": ("Book the table for 19:00.", "Could we make it later?", "Yes, you are now down for 20:30."),
    "Finnish": ("Varaa pöytä kello 19:00.", "Voisiko sen siirtää myöhemmäksi?", "Kyllä, uusi aika on 20:30."),
    "Chinese": ("请订19:00的桌子。", "可以晚一点吗\uff1f", "可以\uff0c已改到20:30。"),
}


@pytest.mark.parametrize("language", CHANGES)
def test_a_change_that_is_put_as_a_question_counts(language):
    booking, question, answer = CHANGES[language]
    written = log(exchange(booking, "OK."), exchange(question, answer))
    assert 0 <= written.find(booking) < written.find(question) < written.find(answer)


def test_a_short_reply_marks_a_change_with_no_figure_in_it():
    assert "Tamam, değiştirdim." in log([user("Cuma olur mu?"), assistant("Tamam, değiştirdim.")])


def test_the_words_that_confirm_instructions_mark_a_change_in_any_language():
    orders = ["Schick die Rechnung per Post.", "Nimm bitte das blaue Zelt.", "Liefere an mein Büro.", "Pack es ein."]
    done = [exchange(order, f"{word} habe ich erledigt.") for order, word in zip(orders, "ABCD", strict=True)]
    assert "Ginge auch Freitag?" in log(*done, exchange("Ginge auch Freitag?", "Die Umbuchung habe ich erledigt."))


def test_what_only_the_assistant_said_outlasts_general_explanations():
    promise = "Your voucher is SORRY-7731."
    written = log([user("What can you do for me?"), assistant(f"{prose(30).split(': ')[1]} {promise}")], window=2000)
    assert promise in written


@pytest.mark.parametrize("answer", ["The second one, let's go with that.", "Die zweite, bitte."])
@pytest.mark.parametrize(
    "offer",
    [
        "There are two ways.\n1. Shard by region.\n2. Shard by customer.\nWhich do you prefer?",
        "There are three ways. You can shard by region. You can shard by customer. Or you can buy a larger server.",
    ],
    ids=["list", "prose"],
)
def test_a_choice_keeps_what_it_refers_to(offer, answer):
    written = log([user("How do we shard?"), assistant(offer), *exchange(answer, "Very well.")])
    assert 0 < written.find("hard by customer.") < written.find(answer)


CORRECTIONS = {
    "English": ("Our database is MySQL.", "We moved to PostgreSQL.", "What is {}?", "Write a poem about {}."),
    "first person": ("Our database is MySQL.", "We moved to PostgreSQL.", "I need a poem on {}.", "Give me 3 {}."),
    "German": ("Unsere Datenbank ist MySQL.", "Wir nutzen jetzt PostgreSQL.", "Was ist {}?", "Schreib ein Lied zu {}."),
    "Turkish": ("Veritabanımız MySQL.", "Artık PostgreSQL kullanıyoruz.", "{} nedir?", "{} için şiir yaz."),
    "Chinese": ("我们的数据库是MySQL。", "已经换成PostgreSQL了。", "什么是{}\uff1f", "写一首关于{}的诗。"),
    "Hindi": ("हमारा डेटाबेस MySQL है।", "अब हम PostgreSQL पर हैं।", "{} क्या है?", "{} पर कविता लिखो।"),
}


@pytest.mark.parametrize("reply", ["Noted.", prose(50, "reply")], ids=["noted", "discussed"])
@pytest.mark.parametrize("language", CORRECTIONS)
def test_a_correction_outlasts_hundreds_of_passing_messages(language, reply):
    fact, correction, *asks = CORRECTIONS[language]
    history = [user(fact), assistant(reply), *small_talk(60, asks=asks), user(correction), assistant(reply)]
    history += [*small_talk(240, start=60, asks=asks), user("Hm.")]
    text = sent(assemble(spec(6000), {"messages": history}))
    assert text.find(fact) < text.find(correction)


def test_each_speaker_in_a_group_keeps_their_name_and_their_words():
    history = [user("I am allergic to nuts.", name="guest_a"), user("I never eat fish.", name="guest_b")]
    written = log([*history, assistant("Noted.")], window=8000)
    assert "user guest_a: I am allergic to nuts." in written and "user guest_b: I never eat fish." in written


def test_every_shed_user_message_is_quoted_or_counted_in_a_gap():
    history = [*small_talk(200), user("Hm.")]
    context = assemble(spec(6000), {"messages": history})
    written = block(context, "work_log")
    skipped = sum(map(int, re.findall(r"^\[(\d+) user messages? left out]$", written, re.MULTILINE)))
    quoted = len(re.findall(r"^\d+ user: (?!\[whole)", written, re.MULTILINE))
    shed = [name for name in actions(context, "history") if history[int(name[9:-1])]["role"] == "user"]
    assert skipped and quoted and skipped + quoted == len(shed)


def test_a_refusal_that_follows_kind_words_stays():
    reply = "Ich verstehe, dass es eilt. Das geht vielen Kunden so. Leider ist der Tag schon vergeben."
    assert "Leider ist der Tag" in log(exchange("Verlegen Sie die Montage auf Freitag.", reply))


def test_a_date_is_not_cut_at_its_ordinal():
    assert "am 12. Mai gebucht" in log(exchange("Wann kommen Sie?", "Die Montage ist um 9 Uhr am 12. Mai gebucht."))
