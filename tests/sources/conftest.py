from tests.agents.conftest import waits as waits
