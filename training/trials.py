"""Enrolments, trials and conversations of the held-out talkers."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from skcompose.features.band_power import BandPower, Timeline
from skcompose.speech.clean import extract_clean_speech

from .channels import RATE, at_speed, in_room, log_uniform, through_codec
from .corpus import BANDS, band_power, speech_frames
from .mixtures import BEDS, energy, gain
from .voices import VoiceMixer, kind_of

_SPEEDS = (0.9, 1.0, 1.1)
_TESTED = 0.42  # the share of a talker's speech, at its end, that is never enrolled
_MOST_TESTED = 20  # seconds
_CONTEXT = 66  # frames of noise alone on either side of the speech


class Person(NamedTuple):
    """A held-out talker at one speed."""

    name: str  # shared by all speeds, which are therefore never each other's strangers
    enrolment: np.ndarray  # the power that a model would keep of the first part of their speech
    versions: list[np.ndarray]  # the power of all of it: as recorded, in two rooms, and through two codecs
    speech: np.ndarray  # whether each frame is speech
    first_tested: int


def as_sound(power: np.ndarray) -> BandPower:
    return BandPower(power, np.arange(len(power)), Timeline(BANDS, n_frames=len(power))).normalize_power()


def _person(name: str, waveform: np.ndarray, speed: float, rng: np.random.Generator) -> Person:
    dry = at_speed(waveform, speed)
    heard = [dry, in_room(dry, rng), in_room(dry, rng), through_codec(dry, rng), through_codec(dry, rng)]
    versions = [band_power(version) for version in heard]
    speech = speech_frames(dry)
    spoken = np.flatnonzero(speech)
    first_tested = int(spoken[-min(int(_TESTED * len(spoken)), _MOST_TESTED * RATE // 240)])
    return Person(name, extract_clean_speech(as_sound(versions[0][:first_tested])), versions, speech, first_tested)


def people(
    waveforms: dict[str, np.ndarray], seed: int, n_jobs: int, speeds: tuple[float, ...] = _SPEEDS
) -> list[Person]:
    each = [(name, waveform, speed) for name, waveform in waveforms.items() for speed in speeds]
    work = (delayed(_person)(*one, np.random.default_rng([seed, number])) for number, one in enumerate(each))
    return [person for person in Parallel(n_jobs)(work) if len(person.enrolment) > BANDS.seconds_to_frames(2)]


class TrialMixer(VoiceMixer):
    """Draws what a user might enrol and analyse."""

    def gallery(self, everyone: list[Person], size: int, seconds: float) -> tuple[list[Person], list[Person]]:
        """People to enrol, who have nearly `seconds` of speech where enough do, and their strangers.

        A few are readers or learners alone, who share a language and a kind of microphone, as a user's talkers do.
        """
        if size <= 10:
            kind = "learner" if self._chance(0.3) else "reader"
            everyone = [person for person in everyone if kind_of(person.name) == kind] or everyone
        names = self.rng.permutation(sorted({person.name for person in everyone})).tolist()
        strangers = [person for person in everyone if person.name in names[: len(names) // 4]]
        rest = [
            everyone[i] for i in self.rng.permutation(len(everyone)) if everyone[i].name in names[len(names) // 4 :]
        ]
        rest.sort(key=lambda person: len(person.enrolment) < BANDS.seconds_to_frames(min(seconds, 30) * 0.7))
        # Another speed of someone enrolled joins only when there is nobody else.
        firsts = {person.name: person for person in reversed(rest)}
        rest.sort(key=lambda person: firsts[person.name] is not person)
        return rest[:size], strangers

    def enrolment(self, person: Person, seconds: float) -> np.ndarray:
        """One in five was recorded in noise, or by telephone."""
        power = person.enrolment
        if self._chance(0.2):
            heard = person.versions[self.rng.integers(len(person.versions))][: person.first_tested][:2000]
            found = extract_clean_speech(self._in_noise(heard, self.rng.uniform(5, 25), self.is_narrow(heard)))
            power = found if len(found) else power
        power = self._excerpt(power, min(BANDS.seconds_to_frames(seconds), len(power)))
        return power / power.mean()

    def nobody(self) -> BandPower:
        """A crowd, or any noise."""
        return as_sound(self._layer({"babble": 1}, 500) if self._chance(0.6) else self._noise(500))

    def _in_noise(self, speech: np.ndarray, snr: float, narrow: bool) -> BandPower:
        level = energy(speech)
        speech = np.pad(speech, ((_CONTEXT, _CONTEXT), (0, 0)))
        noise = self._layer(BEDS, len(speech)) if self._chance(0.3) else self._noise(len(speech))
        power = self._add(speech / level, noise / max(energy(noise[_CONTEXT:-_CONTEXT]), 0.05) * gain(-snr))
        return as_sound(self.transmitted(power, narrow))

    def _under_a_voice(self, speech: np.ndarray, other: Person, narrow: bool) -> BandPower:
        """With its span given, while someone else talks throughout."""
        speech = np.pad(speech / energy(speech), ((2 * _CONTEXT, 2 * _CONTEXT), (0, 0)))
        voice = self._excerpt(other.versions[0], len(speech))
        noise = self._noise(len(speech))
        noise = self._add(voice / energy(voice), noise / energy(noise) * gain(self.rng.uniform(-25, -3)))
        power = self._add(speech, noise / energy(noise) * gain(-self.rng.uniform(-8, 12)))
        in_spans = np.pad(np.ones(len(speech) - 4 * _CONTEXT, bool), 2 * _CONTEXT)
        return replace(as_sound(self.transmitted(power, narrow)), in_spans=in_spans)

    def trial(self, person: Person, strangers: list[Person], elsewhere: bool) -> BandPower:
        """A word or a sentence that was not enrolled, sometimes under a stranger's voice.

        The network has learnt to undo our changes of day, so those of a trial that is heard `elsewhere` go further.
        """
        power = person.versions[self.rng.integers(len(person.versions)) if elsewhere else 0][person.first_tested :]
        spoken = np.flatnonzero(person.speech[person.first_tested :])
        seconds = log_uniform(self.rng, 0.3, 2) if self._chance(0.2) else self.rng.uniform(1.5, 12)
        count = min(BANDS.seconds_to_frames(seconds), len(spoken))
        first = self.rng.integers(len(spoken) - count + 1)
        power = power[spoken[first] : spoken[first + count - 1] + 1]
        speech = self.another_day(power, self.rng.uniform(0.3, 1.7)) if elsewhere else power
        others = [other for other in strangers if other.name != person.name]
        if others and self._chance(0.15):
            return self._under_a_voice(speech, others[self.rng.integers(len(others))], self.is_narrow(power))
        return self._in_noise(speech, self.rng.triangular(-15, 2, 35), self.is_narrow(power))

    def conversation(self, talkers: list[Person]) -> tuple[BandPower, np.ndarray]:
        """Turns through one channel, until someone has nothing left to say. Also who talks in each frame."""
        version = self.rng.integers(3)
        places = [0] * len(talkers)
        levels = gain(self.rng.uniform(-4, 4, len(talkers)))
        power = np.zeros((BANDS.seconds_to_frames(70), len(BANDS)), np.float32)
        talks = np.zeros((len(power), len(talkers)), bool)
        start = end = turn = 0
        longest = BANDS.seconds_to_frames(
            self.rng.uniform(10, 60) if len(talkers) > 1 else log_uniform(self.rng, 2, 30)
        )
        while start < longest and len(talkers[turn].speech) - places[turn] > BANDS.seconds_to_frames(0.5):
            own = talkers[turn].versions[version]
            rows = slice(places[turn], places[turn] + BANDS.seconds_to_frames(log_uniform(self.rng, 1, 7)))
            place = slice(start, start + len(own[rows]))
            power[place] = self._add(power[place], own[rows] * (levels[turn] / energy(own)))
            talks[place, turn] |= talkers[turn].speech[rows]
            places[turn] = rows.stop
            end = max(end, place.stop)
            overlap = len(talkers) > 1 and self._chance(0.25)
            start = end + int(-self.rng.uniform(0.1, 0.4) * len(own[rows]) if overlap else self.rng.uniform(0, 60))
            turn = (turn + int(self.rng.integers(1, max(len(talkers), 2)))) % len(talkers)
        sound = self._in_noise(self.another_day(power[:end]), self.rng.triangular(-5, 15, 35), narrow=False)
        return sound, np.pad(talks[:end], ((_CONTEXT, _CONTEXT), (0, 0)))
