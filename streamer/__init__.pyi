from .errors import InputError as InputError
from .errors import StreamerError as StreamerError
from .events.subscriber import subscribe as subscribe
from .tasks.model import Model as Model
from .training.commands import train as train
