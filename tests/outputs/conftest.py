from tests.checks.conftest import agent as agent
from tests.checks.conftest import forge as forge
from tests.checks.conftest import kit as kit
