versions: ["1.1", "1.0"]
