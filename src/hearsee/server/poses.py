"""The route for poses."""

import io
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response, UploadFile
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from hearsee.media.photo import stated_pixels
from hearsee.pose.drawing import draw_poses
from hearsee.pose.estimator import PoseEstimator
from hearsee.pose.options import EstimateOptions
from hearsee.pose.writer import PoseWriter
from hearsee.server.common import Shared, field_for, named_file
from hearsee.server.errors import ApiError
from hearsee.server.options import MOST_PIXELS
from hearsee.server.turns import Check

router = APIRouter()


class Asked(BaseModel):
    file: UploadFile = Field(description="A photo.")
    model: str | None = Field(None, description="One of the names in /v1/models.")
    response_format: Literal["json", "csv", "coco", "jpeg"] = Field("json", description="jpeg has the skeletons drawn.")
    threshold: float = field_for(EstimateOptions, "threshold")
    iou: float = field_for(EstimateOptions, "iou")
    max_people: int = field_for(EstimateOptions, "max_people", le=1000)


@router.post("/v1/pose")
async def pose(
    asked: Annotated[Asked, Form(media_type="multipart/form-data")], request: Request, service: Shared
) -> Response:
    """The people in a photo, as `hearsee pose` gives them. The header X-People has their number."""
    file, options = named_file(asked.file), asked.model_dump(include={"threshold", "iou", "max_people"})
    if await run_in_threadpool(stated_pixels, file, file.name) > MOST_PIXELS:
        raise ApiError(413, f"the photo is over the limit of {MOST_PIXELS:,} pixels", "file")
    estimator: PoseEstimator = await service.models.get("pose", asked.model)

    def answer(_: Check) -> Response:
        [frame] = estimator.stream([file], **options)
        headers, text, content = {"X-People": str(len(frame.people))}, io.StringIO(), io.BytesIO()
        if asked.response_format == "jpeg":
            draw_poses(file, frame.people).save(content, "JPEG", quality=90)
            return Response(content.getvalue(), headers=headers, media_type="image/jpeg")
        with PoseWriter(text.write, asked.response_format) as writer:
            writer.write(frame)
        return Response(
            text.getvalue(), 200, headers, "text/csv" if asked.response_format == "csv" else "application/json"
        )

    return await service.turns.result(request, answer, is_long=False)
