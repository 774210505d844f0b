from ..types.declare.markers import Options as Options
