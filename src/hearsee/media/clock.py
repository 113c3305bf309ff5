"""Times as people and subtitle formats write them."""


def timestamp(seconds: float, *, decimals: int = 3, mark: str = ".") -> str:
    """`HH:MM:SS.mmm`, rounded as a whole so that 59.9996 s becomes a minute."""
    whole, fraction = divmod(round(seconds * 10**decimals), 10**decimals)
    text = f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}"
    return f"{text}{mark}{fraction:0{decimals}}" if decimals else text
