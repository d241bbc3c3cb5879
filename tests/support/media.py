"""Attachments, in each dialect."""

DATA = "iVBORw0KGgo="
IMAGES = {
    "chat": {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{DATA}"}},
    "responses": {"type": "input_image", "image_url": f"data:image/png;base64,{DATA}"},
    "messages": {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": DATA}},
}
PDF = "JVBERi0xLjQ="
FILES = {
    "chat": {"type": "file", "file": {"filename": "a.pdf", "file_data": f"data:application/pdf;base64,{PDF}"}},
    "responses": {"type": "input_file", "filename": "a.pdf", "file_data": f"data:application/pdf;base64,{PDF}"},
    "messages": {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": PDF}},
}
