#pragma once

namespace culprit::store {

/// In `user_version`. A store of this version must open whole in every later Culprit.
inline constexpr int store_version = 3;

inline constexpr const char* tables = R"(
CREATE TABLE programs (id INTEGER PRIMARY KEY, name TEXT, folder TEXT, UNIQUE (name, folder));
CREATE TABLE builds (
  id INTEGER PRIMARY KEY, program INTEGER REFERENCES programs, path TEXT, identity TEXT, UNIQUE (program, path, identity));
CREATE TABLE machines (id INTEGER PRIMARY KEY, host TEXT, cores INTEGER, measures TEXT, UNIQUE (host, cores, measures));
CREATE TABLE runs (
  id INTEGER PRIMARY KEY AUTOINCREMENT, started TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP, command TEXT NOT NULL,
  recording TEXT, wall_s REAL, exit_status INTEGER, note TEXT NOT NULL DEFAULT '', diagnosed INTEGER NOT NULL DEFAULT 0,
  build INTEGER REFERENCES builds, machine INTEGER REFERENCES machines, experiment TEXT, fingerprint TEXT,
  used INTEGER NOT NULL DEFAULT 0);
CREATE TABLE findings (
  run INTEGER NOT NULL REFERENCES runs, rank INTEGER NOT NULL, kind TEXT NOT NULL, summary TEXT NOT NULL,
  function TEXT NOT NULL, file TEXT NOT NULL, line INTEGER NOT NULL, gain_s REAL NOT NULL, PRIMARY KEY (run, rank));
CREATE TABLE inputs (run INTEGER REFERENCES runs, path TEXT, stamp TEXT, PRIMARY KEY (run, path));
CREATE TABLE metrics (run INTEGER REFERENCES runs, name TEXT, value REAL, PRIMARY KEY (run, name));
CREATE TABLE searches (
  id INTEGER PRIMARY KEY AUTOINCREMENT, run INTEGER REFERENCES runs, methodology TEXT, requirements TEXT, knowledge TEXT,
  runs INTEGER, data_bytes INTEGER);
CREATE TABLE experiments (
  search INTEGER REFERENCES searches, number INTEGER, name TEXT, run INTEGER REFERENCES runs, command TEXT, measures TEXT,
  reused INTEGER, bytes INTEGER, PRIMARY KEY (search, number));
CREATE TABLE steps (
  search INTEGER REFERENCES searches, number INTEGER, goal TEXT, method TEXT, rule TEXT, subject TEXT, outcome TEXT,
  ordered_by TEXT, rejected TEXT, parent INTEGER, PRIMARY KEY (search, number));
CREATE TABLE hypotheses (
  search INTEGER REFERENCES searches, number INTEGER, why TEXT, place TEXT, from_s REAL, to_s REAL, verdict TEXT,
  value REAL, threshold REAL, parent INTEGER, PRIMARY KEY (search, number));
CREATE TABLE notes (id INTEGER PRIMARY KEY, written TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP, text TEXT NOT NULL);
CREATE TABLE claims (
  id INTEGER PRIMARY KEY AUTOINCREMENT, written TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP, parent INTEGER, kind TEXT NOT NULL,
  statement TEXT NOT NULL, verdict TEXT NOT NULL, estimate TEXT NOT NULL, instrumentation TEXT NOT NULL, run TEXT NOT NULL,
  folder TEXT NOT NULL, arguments TEXT NOT NULL);
)";

/// A store of this version may lack these. They are made when they are first written to.
inline constexpr const char* optional_tables = R"(
CREATE TABLE IF NOT EXISTS verdicts (run INTEGER PRIMARY KEY REFERENCES runs, verdict TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS compared_runs (claim INTEGER PRIMARY KEY REFERENCES claims, run INTEGER REFERENCES runs);
)";

}  // namespace culprit::store
