"""Where bytes come from. A `Fetcher` applies one lock's trust, `Origins` schedules, and each `Source` serves."""
