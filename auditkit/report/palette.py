"""The colours of documents and plots. Each tone is an ink and a wash."""

INK, MUTED, RULE, ACCENT, CONTRAST = "#1b2127", "#55606b", "#cfd5db", "#1f4e79", "#b4540a"
TONES = {
    "bad": ("#a11c1c", "#fcefee"),
    "caution": ("#7d4e00", "#fdf5e2"),
    "good": ("#1c6434", "#edf7f0"),
    "neutral": ("#4a5560", "#f2f4f6"),
}
