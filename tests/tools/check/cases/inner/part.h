#pragma once
struct Bolt { float length; };
struct Part { Bolt* bolts; Part* next; };
struct Unused { int a; };
